// passes: split_complex
// A complex product becomes real arithmetic on the parts.
func.func @split_complex(%arg0: memref<100xcomplex<f64>, strided<[1]>>, %arg1: memref<100xcomplex<f64>, strided<[1]>>) {
  %0 = tensor.read %arg0 {index = [d0]} : tensor<100xcomplex<f64>>
  %1 = tensor.read %arg1 {index = [d0]} : tensor<100xcomplex<f64>>
  %2 = np.multiply %0, %1 : tensor<100xcomplex<f64>>
  %m0 = memref.alloc : memref<100xcomplex<f64>, strided<[1]>>
  tensor.write %2, %m0 {index = [d0]}
  func.exit %m0 {exit = 3, kind = "return"}
}
