func.func @unroll_reductions_long_axis(%arg0: memref<3x100xf64, strided<[100, 1]>>) {
  %0 = tensor.read %arg0 {index = [d0, d1]} : tensor<3x100xf64>
  %1 = tensor.reduce %0 {combiner = "np.maximum", axes = [1]} : tensor<3xf64>
  %m0 = memref.alloc : memref<3xf64, strided<[1]>>
  tensor.write %1, %m0 {index = [d0]}
  func.exit %m0 {exit = 3, kind = "return"}
}
