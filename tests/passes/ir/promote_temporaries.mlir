// passes: promote_temporaries
// Only the result is written.
func.func @promote_temporaries(%arg0: memref<100xf64, strided<[1]>>, %arg1: memref<100xf64, strided<[1]>>) {
  %0 = tensor.read %arg0 {index = [d0]} : tensor<100xf64>
  %1 = tensor.read %arg1 {index = [d0]} : tensor<100xf64>
  %2 = np.add %0, %1 : tensor<100xf64>
  %m0 = memref.alloc : memref<100xf64, strided<[1]>>
  tensor.write %2, %m0 {index = [d0]}
  %3 = tensor.read %m0 {index = [d0]} : tensor<100xf64>
  %4 = tensor.read %arg0 {index = [d0]} : tensor<100xf64>
  %5 = np.multiply %3, %4 : tensor<100xf64>
  %m1 = memref.alloc : memref<100xf64, strided<[1]>>
  tensor.write %5, %m1 {index = [d0]}
  %6 = tensor.read %m1 {index = [d0]} : tensor<100xf64>
  %7 = tensor.read %arg1 {index = [d0]} : tensor<100xf64>
  %8 = np.subtract %6, %7 : tensor<100xf64>
  %m2 = memref.alloc : memref<100xf64, strided<[1]>>
  tensor.write %8, %m2 {index = [d0]}
  func.exit %m2 {exit = 3, kind = "return"}
}
