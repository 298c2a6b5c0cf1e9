func.func @hoist_invariants(%arg0: memref<50x100xf64, strided<[100, 1]>>, %arg1: memref<100xf64, strided<[1]>>) {
  %m1 = memref.alloc : memref<100xf64, strided<[1]>>
  %0 = arith.constant {value = 50} : i64
  %1 = arith.constant {value = 0} : i64
  %2 = arith.cmpi %0, %1 {predicate = "sgt"} : i1
  scf.if ^l0 %2 {
    %3 = tensor.read %arg1 {index = [d0]} : tensor<100xf64>
    %4 = np.exp %3 : tensor<100xf64>
    tensor.write %4, %m1 {index = [d0]}
    scf.yield {to = ^l0}
  } {
    scf.yield {to = ^l0}
  }
  scf.for ^l1 {count = 50, of_user = true} {
  ^bb0(%s0: i64 (>= 0, <= 49)):
    %5 = tensor.read %arg1 {index = [d0]} : tensor<100xf64>
    %6 = tensor.read %m1 {index = [d0]} : tensor<100xf64>
    %m0 = memref.alloc : memref<100xf64, strided<[1]>>
    %7 = tensor.read %arg0 {index = [%s0, d0]} : tensor<100xf64>
    %8 = np.multiply %7, %6 : tensor<100xf64>
    tensor.write %8, %arg0 {index = [%s0, d0]}
    scf.yield {to = ^l1}
  }
  func.exit {exit = 3, kind = "return"}
}
