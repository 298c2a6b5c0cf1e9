// passes: merge_equal_ops
// A repeated expression is computed once.
func.func @merge_equal_ops(%arg0: memref<100xf64, strided<[1]>>) {
  %0 = tensor.read %arg0 {index = [d0]} : tensor<100xf64>
  %1 = np.exp %0 : tensor<100xf64>
  %m0 = memref.alloc : memref<100xf64, strided<[1]>>
  %2 = tensor.read %arg0 {index = [d0]} : tensor<100xf64>
  %3 = np.exp %2 : tensor<100xf64>
  %m1 = memref.alloc : memref<100xf64, strided<[1]>>
  %4 = np.add %1, %3 : tensor<100xf64>
  %m2 = memref.alloc : memref<100xf64, strided<[1]>>
  tensor.write %4, %m2 {index = [d0]}
  func.exit %m2 {exit = 3, kind = "return"}
}
