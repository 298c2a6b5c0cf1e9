// passes: parallelise
// Independent iterations are shared out between threads.
func.func @parallelise(%arg0: memref<200x1000xf64, strided<[1000, 1]>>) {
  scf.for ^l0 {count = 200, of_user = true} {
  ^bb0(%s0: i64 (>= 0, <= 199)):
    linalg.generic %arg0, %arg0 {extents = [1000], maps = [[%s0, d0], [%s0, d0]], iterators = ["parallel"], combiners = [none], vector = 0} {
    ^bb0(%0: f64):
      %1 = np.sin %0 : f64
      linalg.yield %1
    }
    scf.yield {to = ^l0}
  }
  func.exit {exit = 3, kind = "return"}
}
