// passes: hoist_invariants
// The exponential leaves the loop.
func.func @hoist_invariants(%arg0: memref<50x100xf64, strided<[100, 1]>>, %arg1: memref<100xf64, strided<[1]>>) {
  scf.for ^l0 {count = 50, of_user = true} {
  ^bb0(%s0: i64 (>= 0, <= 49)):
    %0 = tensor.read %arg1 {index = [d0]} : tensor<100xf64>
    %1 = np.exp %0 : tensor<100xf64>
    %m0 = memref.alloc : memref<100xf64, strided<[1]>>
    %2 = tensor.read %arg0 {index = [%s0, d0]} : tensor<100xf64>
    %3 = np.multiply %2, %1 : tensor<100xf64>
    tensor.write %3, %arg0 {index = [%s0, d0]}
    scf.yield {to = ^l0}
  }
  func.exit {exit = 3, kind = "return"}
}
