"""Saves the stubs that ptojax ships."""

from ptojax.stubs.packages import shipped_stubs

for path, text in shipped_stubs().items():
    path.write_text(text, encoding="utf-8")
