<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="jest tests" tests="1" failures="0" errors="1" time="0.288">
  <testsuite name="undefined" errors="0" failures="0" skipped="0" timestamp="2026-12-25T19:46:50" time="0.2" tests="1">
    <testcase classname=" adds" name=" adds" time="0.001">
    </testcase>
  </testsuite>
  <testsuite name="broken.test.js" errors="1" failures="0" skipped="0" timestamp="1970-01-01T00:00:00" time="0" tests="0">
    <testcase classname="Test suite failed to run" name="broken.test.js" time="0">
      <error>  ● Test suite failed to run

    Cannot find module &apos;./missing&apos; from &apos;broken.test.js&apos;
</error>
    </testcase>
    <testcase classname="Test suite failed to run" name="broken.test.js" time="0">
      <failure>{&quot;code&quot;:&quot;MODULE_NOT_FOUND&quot;,&quot;hint&quot;:&quot;&quot;,&quot;requireStack&quot;:[&quot;/src/shop/broken.test.js&quot;],&quot;siblingWithSimilarExtensionFound&quot;:false,&quot;moduleName&quot;:&quot;./missing&quot;,&quot;_originalMessage&quot;:&quot;Cannot find module &apos;./missing&apos; from &apos;broken.test.js&apos;&quot;}</failure>
    </testcase>
  </testsuite>
</testsuites>