<?xml version='1.0' encoding='utf-8'?>
<testsuites tests="5" failures="1" errors="0" time="1.469">
  <testsuite name="ptojax sweep" tests="5" failures="1" errors="0" time="1.469">
    <testcase name="python" classname="sweep.a5" time="0.204">
      <system-out>python: all 5,632 elements of 16 cases equal the reference, bit for bit</system-out>
    </testcase>
    <testcase name="pypto" classname="sweep.a5" time="0.070">
      <system-out>pypto: all 1,024 elements of 16 cases equal the reference, bit for bit</system-out>
    </testcase>
    <testcase name="assembly" classname="sweep.a5" time="0.074">
      <system-out>assembly: all 1,024 elements of 16 cases equal the reference, bit for bit</system-out>
    </testcase>
    <testcase name="clipped" classname="sweep.a5" time="0.072">
      <failure message="27 of 5,632 elements fail, in 11 of 16 cases">clipped: 27 of 5,632 elements fail, in 11 of 16 cases
clipped: first mismatch in case 0, lane [0, 35] of out, with dtype=f16, rows=3
  x               2.824  0x41a6
  reference         5.0  0x4500
  a5 direct        5.65  0x45a6  &lt;- differs
  shrunk to 1 of 512 input elements other than 0.0, with dtype=f16, rows=3
    x[0, 35] = 2.824 (0x41a6)
    out[0, 35] is 5.65 (0x45a6), not 5.0 (0x4500)
  replay with: ptojax run finished/cases/clipped.case
  input1.bin and golden.bin are in: finished/cases/clipped
  reproduce with: ptojax sweep sweeps.py:clipped --seed 5 --first 0 --cases 1</failure>
    </testcase>
    <testcase name="tprelu-f16-64x64" classname="sweep.a2a3.a5" time="1.049">
      <system-out>tprelu-f16-64x64: all 65,536 elements of 16 cases equal the reference, bit for bit</system-out>
    </testcase>
  </testsuite>
</testsuites>