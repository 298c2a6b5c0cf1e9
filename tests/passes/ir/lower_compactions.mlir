// passes: lower_compactions
// A compaction whose result is needed becomes a gather from the original array.
func.func @lower_compactions(%arg0: memref<100xf64, strided<[1]>>) {
  %0 = tensor.read %arg0 {index = [d0]} : tensor<100xf64>
  %1 = arith.constant {value = 0.0} : f64
  %2 = np.greater %0, %1 : tensor<100xi1>
  %m0 = memref.alloc : memref<100xi1, strided<[1]>>
  tensor.write %2, %m0 {index = [d0]}
  %3 = tensor.read %m0 {index = [d0]} : tensor<100xi1>
  %4 = np.astype %3 : tensor<100xi64>
  %5 = tensor.reduce %4 {combiner = "np.add", axes = [0]} : tensor<i64>
  %m1 = memref.alloc : memref<i64>
  tensor.write %5, %m1 {index = []}
  %6 = memref.load %m1 {index = []} : i64
  %s0 = affine.symbol %6 : i64 (>= 0, <= 100)
  %7 = tensor.read %m0 {index = [d0]} : tensor<100xi1>
  %m2 = memref.alloc : memref<100xi1, strided<[1]>>
  tensor.write %7, %m2 {index = [d0]}
  %8 = tensor.read %arg0 {index = [d0]} : tensor<100xf64>
  %m3 = memref.alloc : memref<100xf64, strided<[1]>>
  tensor.write %8, %m3 {index = [d0]}
  %m4 = memref.alloc : memref<(%s0)xf64, strided<[1]>>
  tensor.compress %m2, %m3, %m4
  func.exit %m4 {exit = 3, kind = "return"}
}
