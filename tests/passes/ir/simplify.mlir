// passes: simplify
// Dividing by 8 is an exact multiplication, and dividing by 3 is not.
func.func @simplify(%arg0: memref<100xf64, strided<[1]>>) {
  %0 = tensor.read %arg0 {index = [d0]} : tensor<100xf64>
  %1 = arith.constant {value = 8.0} : f64
  %2 = np.divide %0, %1 : tensor<100xf64>
  %m0 = memref.alloc : memref<100xf64, strided<[1]>>
  %3 = tensor.view %2 {index = [d0]} : tensor<100xf64>
  %4 = arith.constant {value = 3.0} : f64
  %5 = np.divide %3, %4 : tensor<100xf64>
  %m1 = memref.alloc : memref<100xf64, strided<[1]>>
  tensor.write %5, %m1 {index = [d0]}
  func.exit %m1 {exit = 3, kind = "return"}
}
