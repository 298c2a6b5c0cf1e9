// passes: to_linalg
// A chain of elementwise ops is one nest, with no temporary.
func.func @to_linalg(%arg0: memref<100xf64, strided<[1]>>, %arg1: memref<100xf64, strided<[1]>>) {
  %0 = tensor.read %arg0 {index = [d0]} : tensor<100xf64>
  %1 = tensor.read %arg1 {index = [d0]} : tensor<100xf64>
  %2 = np.multiply %0, %1 : tensor<100xf64>
  %3 = np.exp %2 : tensor<100xf64>
  %4 = np.add %3, %0 : tensor<100xf64>
  %m0 = memref.alloc : memref<100xf64, strided<[1]>>
  tensor.write %4, %m0 {index = [d0]}
  func.exit %m0 {exit = 3, kind = "return"}
}
