"""Prints the text in an image. RapidOCR's three networks run in isolane.

pip install rapidocr-onnxruntime==1.4.4
python read_text.py page.png
"""

import sys
from pathlib import Path

import onnxruntime_ep_isolane
import rapidocr_onnxruntime

models = Path(rapidocr_onnxruntime.__file__).with_name("models")
ocr = rapidocr_onnxruntime.RapidOCR()
for stage, pattern in [
    (ocr.text_det.infer, "*_det_*.onnx"),
    (ocr.text_cls.infer, "*_cls_*.onnx"),
    (ocr.text_rec.session, "*_rec_*.onnx"),
]:
    stage.session = onnxruntime_ep_isolane.reproducible_session(next(models.glob(pattern)))

lines, _ = ocr(sys.argv[1])
for _, text, _ in lines or []:
    print(text)
