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
  %m3 = memref.alloc : memref<(%s0)xf64, strided<[1]>>
  %8 = arith.constant {value = 0} : i64
  %9 = scf.for ^l1 %8 {count = 100} : i64 {
  ^bb0(%s1: i64 (>= 0, <= 99), %10: i64):
    %s2 = affine.symbol %10 : i64 (>= 0)
    %11 = memref.load %m2 {index = [%s1]} : i1
    scf.if ^l0 %11 {
      %12 = memref.load %arg0 {index = [%s1]} : f64
      memref.store %12, %m3 {index = [%s2]}
      scf.yield {to = ^l0}
    } {
      scf.yield {to = ^l0}
    }
    %13 = np.astype %11 : i64
    %s3 = affine.symbol %13 : i64 (>= 0, <= 1)
    %14 = affine.apply {expr = %s2 + %s3} : i64
    scf.yield %14 {to = ^l1}
  }
  func.exit %m3 {exit = 3, kind = "return"}
}
