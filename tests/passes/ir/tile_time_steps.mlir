// passes: tile_time_steps
// Bands of two grids that swap places go through several steps each.
func.func @tile_time_steps(%arg0: memref<2200x1000xf64, strided<[1000, 1]>>, %arg1: memref<2200x1000xf64, strided<[1000, 1]>>) {
  %m2, %m3 = scf.for ^l0 %arg0, %arg1 {count = 5, of_user = true} : memref<2200x1000xf64, strided<[1000, 1]>>, memref<2200x1000xf64, strided<[1000, 1]>> {
  ^bb0(%s0: i64 (>= 0, <= 4), %m0: memref<2200x1000xf64, strided<[1000, 1]>>, %m1: memref<2200x1000xf64, strided<[1000, 1]>>):
    linalg.generic %m0, %m0, %m1 {extents = [2198, 1000], maps = [[d0, d1], [d0 + 2, d1], [d0 + 1, d1]], iterators = ["parallel", "parallel"], combiners = [none], vector = 1} {
    ^bb0(%0: f64, %1: f64):
      %2 = np.add %0, %1 : f64
      linalg.yield %2
    }
    scf.yield %m1, %m0 {to = ^l0}
  }
  func.exit %m2 {exit = 3, kind = "return"}
}
