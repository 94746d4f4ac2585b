<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="jest tests" tests="4" failures="1" errors="0" time="0.29">
  <testsuite name="cart" errors="0" failures="1" skipped="1" timestamp="2026-12-25T19:46:49" time="0.259" tests="4">
    <testcase classname="cart adds" name="cart adds" time="0.002">
    </testcase>
    <testcase classname="cart prices in 台幣" name="cart prices in 台幣" time="0.001">
    </testcase>
    <testcase classname="cart rounds" name="cart rounds" time="0.001">
      <failure>Error: expect(received).toBe(expected) // Object.is equality

Expected: 0.3
Received: 0.30000000000000004
    at Object.toBe (/src/shop/cart.test.js:4:42)
    at new Promise (&lt;anonymous&gt;)</failure>
    </testcase>
    <testcase classname="cart pays" name="cart pays" time="0">
      <skipped/>
    </testcase>
    <testcase classname="cart refunds" name="cart refunds" time="0">
    </testcase>
  </testsuite>
</testsuites>