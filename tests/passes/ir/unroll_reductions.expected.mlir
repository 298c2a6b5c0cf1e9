func.func @unroll_reductions(%arg0: memref<100x3xf64, strided<[3, 1]>>) {
  %0 = tensor.read %arg0 {index = [d0, d1]} : tensor<100x3xf64>
  %1 = tensor.view %0 {index = [d0, 0]} : tensor<100xf64>
  %2 = tensor.view %0 {index = [d0, 1]} : tensor<100xf64>
  %3 = tensor.view %0 {index = [d0, 2]} : tensor<100xf64>
  %4 = np.maximum %1, %2 : tensor<100xf64>
  %5 = np.maximum %4, %3 : tensor<100xf64>
  %m0 = memref.alloc : memref<100xf64, strided<[1]>>
  tensor.write %5, %m0 {index = [d0]}
  func.exit %m0 {exit = 3, kind = "return"}
}
