func.func @lower_matmuls(%arg0: memref<5x5xf64, strided<[5, 1]>>, %arg1: memref<5x5xf64, strided<[5, 1]>>) {
  %m0 = memref.alloc : memref<5x5xf64, strided<[5, 1]>>
  %0 = tensor.read %arg0 {index = [d0, d1]} : tensor<5x5xf64>
  %1 = tensor.view %0 {index = [d0, d2]} : tensor<5x5x5xf64>
  %2 = tensor.read %arg1 {index = [d0, d1]} : tensor<5x5xf64>
  %3 = tensor.view %2 {index = [d2, d1]} : tensor<5x5x5xf64>
  %4 = np.multiply %1, %3 {contract = true} : tensor<5x5x5xf64>
  %5 = tensor.reduce %4 {combiner = "np.add", axes = [2]} : tensor<5x5xf64>
  tensor.write %5, %m0 {index = [d0, d1]}
  func.exit %m0 {exit = 3, kind = "return"}
}
