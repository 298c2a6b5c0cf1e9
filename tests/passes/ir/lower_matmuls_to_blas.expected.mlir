func.func @lower_matmuls_to_blas(%arg0: memref<200x300xf64, strided<[300, 1]>>, %arg1: memref<300x1000xf64, strided<[1000, 1]>>) {
  %m0 = memref.alloc : memref<200x1000xf64, strided<[1000, 1]>>
  blas.matmul %arg0, %arg1, %m0 {maps = [[d0, d1], [d0, d1], [d0, d1]], extents = [200, 1000, 300]}
  func.exit %m0 {exit = 3, kind = "return"}
}
