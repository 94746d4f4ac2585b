<?xml version="1.0" encoding="UTF-8"?>
<testsuite xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:noNamespaceSchemaLocation="https://maven.apache.org/surefire/maven-surefire-plugin/xsd/surefire-test-report.xsd" version="3.0.2" name="shop.OrderTest" time="0.004" tests="1" errors="0" skipped="0" failures="0">
  <properties>
    <property name="java.specification.version" value="17"/>
    <property name="file.encoding" value="UTF-8"/>
  </properties>
  <testcase name="places" classname="shop.OrderTest" time="0.022"/>
  <testcase name="ships" classname="shop.OrderTest" time="0.001">
    <flakyFailure message="expected: &lt;true&gt; but was: &lt;false&gt;" type="org.opentest4j.AssertionFailedError">
      <stackTrace><![CDATA[org.opentest4j.AssertionFailedError: expected: <true> but was: <false>
	at shop.OrderTest.ships(OrderTest.java:6)
]]></stackTrace>
    </flakyFailure>
  </testcase>
</testsuite>