// passes: unroll_reductions
// A reduction over a short axis becomes elementwise ops.
func.func @unroll_reductions(%arg0: memref<100x3xf64, strided<[3, 1]>>) {
  %0 = tensor.read %arg0 {index = [d0, d1]} : tensor<100x3xf64>
  %1 = tensor.reduce %0 {combiner = "np.maximum", axes = [1]} : tensor<100xf64>
  %m0 = memref.alloc : memref<100xf64, strided<[1]>>
  tensor.write %1, %m0 {index = [d0]}
  func.exit %m0 {exit = 3, kind = "return"}
}
