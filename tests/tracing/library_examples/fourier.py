"""Example calls of the shifts, the Hermitian transforms and the windows."""

import numpy as np

EXAMPLES = {
    np.fft.hfft: ["np.fft.hfft(m, 7, norm='ortho')"],
    np.fft.ihfft: ["np.fft.ihfft(m, axis=0)"],
    np.fft.fftshift: ["np.fft.fftshift(m)", "np.fft.fftshift(m, axes=-1)"],
    np.fft.ifftshift: ["np.fft.ifftshift(m, (1,))"],
    np.hanning: ["np.hanning(len(v)) + v"],
    np.hamming: ["np.hamming(len(v)) * v"],
    np.blackman: ["np.blackman(len(v)) + 1"],
    np.bartlett: ["np.bartlett(len(v)) * v"],
    np.kaiser: ["np.kaiser(len(v), 5) * v"],
}
