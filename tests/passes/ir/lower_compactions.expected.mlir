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
  %m2 = memref.alloc : memref<(%s0)xf64, strided<[1]>>
  %7 = affine.apply {expr = %s0} : i64
  %8 = arith.constant {value = 0} : i64
  %9 = arith.cmpi %7, %8 {predicate = "sgt"} : i1
  scf.if ^l2 %9 {
    %10 = arith.constant {value = 0} : i64
    %11 = scf.for ^l1 %10 {count = 100} : i64 {
    ^bb0(%s1: i64 (>= 0, <= 99), %12: i64):
      %s2 = affine.symbol %12 : i64 (>= 0)
      %13 = memref.load %m0 {index = [%s1]} : i1
      %14 = affine.apply {expr = %s2} : i64
      %15 = affine.apply {expr = %s0} : i64
      %16 = arith.cmpi %14, %15 {predicate = "slt"} : i1
      %17 = np.logical_and %13, %16 : i1
      scf.if ^l0 %17 {
        %18 = memref.load %arg0 {index = [%s1]} : f64
        memref.store %18, %m2 {index = [%s2]}
        scf.yield {to = ^l0}
      } {
        scf.yield {to = ^l0}
      }
      %19 = np.astype %17 : i64
      %s3 = affine.symbol %19 : i64 (>= 0, <= 1)
      %20 = affine.apply {expr = %s2 + %s3} : i64
      scf.yield %20 {to = ^l1}
    }
    scf.yield {to = ^l2}
  } {
    scf.yield {to = ^l2}
  }
  func.exit %m2 {exit = 3, kind = "return"}
}
