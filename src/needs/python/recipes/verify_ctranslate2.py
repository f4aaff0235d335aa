"""Copies an array to the GPU with CTranslate2, and converts it there."""

import ctranslate2
import numpy

view = ctranslate2.StorageView.from_array(numpy.ones((8, 8), "float32"))
view.to_device(ctranslate2.Device.cuda).to(ctranslate2.DataType.float16)
