// passes: fence_scalars
// The product stays ahead of the report of its flags.
func.func @fence_scalars(%arg0: f64) attributes {precise = true} {
  %0 = np.multiply %arg0, %arg0 : f64
  func.report_flags {site = 0, of = "scalar multiply"}
  func.exit %0 {exit = 3, kind = "return"}
}
