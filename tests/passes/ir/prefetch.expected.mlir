func.func @prefetch(%arg0: memref<1000001xf64, strided<[1]>>, %arg1: memref<4xf64, strided<[1]>>) {
  scf.for ^l0 {count = 250000} {
  ^bb0(%s0: i64 (>= 0, <= 249999)):
    %0 = vector.load %arg0 {index = [%s0 * 4], count = 4, stride = 1, skip = 0, prefetch = 768} : vector<4xf64>
    %1 = vector.load %arg0 {index = [%s0 * 4 + 1], count = 4, stride = 1, skip = 0} : vector<4xf64>
    %2 = vector.load %arg1 {index = [0], count = 4, stride = 1, skip = 0} : vector<4xf64>
    %3 = math.muladd %0, %1, %2 : vector<4xf64>
    vector.store %3, %arg1 {index = [0], count = 4, stride = 1, skip = 0}
    scf.yield {to = ^l0}
  }
  func.exit {exit = 3, kind = "return"}
}
