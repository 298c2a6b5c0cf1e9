func.func @fence_scalars(%arg0: f64) attributes {precise = true} {
  %0 = arith.opaque %arg0 : f64
  %1 = arith.opaque %arg0 : f64
  %2 = np.multiply %0, %1 : f64
  %3 = arith.opaque %2 : f64
  func.report_flags {site = 0, of = "scalar multiply"}
  func.exit %3 {exit = 3, kind = "return"}
}
