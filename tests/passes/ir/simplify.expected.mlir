func.func @simplify(%arg0: memref<100xf64, strided<[1]>>) {
  %0 = tensor.read %arg0 {index = [d0]} : tensor<100xf64>
  %1 = arith.constant {value = 8.0} : f64
  %2 = arith.constant {value = 0.125} : f64
  %3 = np.multiply %0, %2 : tensor<100xf64>
  %m0 = memref.alloc : memref<100xf64, strided<[1]>>
  %4 = arith.constant {value = 3.0} : f64
  %5 = np.divide %3, %4 : tensor<100xf64>
  %m1 = memref.alloc : memref<100xf64, strided<[1]>>
  tensor.write %5, %m1 {index = [d0]}
  func.exit %m1 {exit = 3, kind = "return"}
}
