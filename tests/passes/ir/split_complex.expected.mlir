func.func @split_complex(%arg0: memref<100xcomplex<f64>, strided<[1]>>, %arg1: memref<100xcomplex<f64>, strided<[1]>>) {
  %m1 = memref.reinterpret %arg0 {index = [0]} : memref<100x2xf64, strided<[2, 1]>>
  %m2 = memref.reinterpret %arg1 {index = [0]} : memref<100x2xf64, strided<[2, 1]>>
  %0 = tensor.read %m1 {index = [d0, 0]} : tensor<100xf64>
  %1 = tensor.read %m1 {index = [d0, 1]} : tensor<100xf64>
  %2 = tensor.read %m2 {index = [d0, 0]} : tensor<100xf64>
  %3 = tensor.read %m2 {index = [d0, 1]} : tensor<100xf64>
  %4 = np.multiply %1, %3 : tensor<100xf64>
  %5 = np.negative %4 : tensor<100xf64>
  %6 = math.muladd %0, %2, %5 : tensor<100xf64>
  %7 = np.multiply %1, %2 : tensor<100xf64>
  %8 = math.muladd %0, %3, %7 : tensor<100xf64>
  %m0 = memref.alloc : memref<100xcomplex<f64>, strided<[1]>>
  %m3 = memref.reinterpret %m0 {index = [0]} : memref<100x2xf64, strided<[2, 1]>>
  tensor.write %6, %m3 {index = [d0, 0]}
  tensor.write %8, %m3 {index = [d0, 1]}
  func.exit %m0 {exit = 3, kind = "return"}
}
