// passes: keep_unused_work
// Nothing uses the quotient, but dividing by zero must raise.
func.func @keep_unused_work(%arg0: memref<8xf64, strided<[1]>>) attributes {flags_raise = true} {
  %0 = tensor.read %arg0 {index = [d0]} : tensor<8xf64>
  %1 = np.reciprocal %0 : tensor<8xf64>
  %m0 = memref.alloc : memref<8xf64, strided<[1]>>
  tensor.write %1, %m0 {index = [d0]}
  func.exit {exit = 3, kind = "return"}
}
