<?xml version="1.0" encoding="UTF-8"?>
<testsuite xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:noNamespaceSchemaLocation="https://maven.apache.org/surefire/maven-surefire-plugin/xsd/surefire-test-report.xsd" version="3.0.2" name="shop.CartTest" time="0.01" tests="2" errors="1" skipped="0" failures="1">
  <properties>
    <property name="java.specification.version" value="17"/>
    <property name="file.encoding" value="UTF-8"/>
  </properties>
  <testcase name="rounds" classname="shop.CartTest" time="0.006">
    <failure message="expected: &lt;3&gt; but was: &lt;2&gt;" type="org.opentest4j.AssertionFailedError"><![CDATA[org.opentest4j.AssertionFailedError: expected: <3> but was: <2>
	at shop.CartTest.rounds(CartTest.java:5)
]]></failure>
    <rerunFailure message="expected: &lt;3&gt; but was: &lt;2&gt;" type="org.opentest4j.AssertionFailedError">
      <stackTrace><![CDATA[org.opentest4j.AssertionFailedError: expected: <3> but was: <2>
	at shop.CartTest.rounds(CartTest.java:5)
]]></stackTrace>
    </rerunFailure>
  </testcase>
  <testcase name="adds" classname="shop.CartTest" time="0.001"/>
  <testcase name="pays" classname="shop.CartTest" time="0.0">
    <skipped message="void shop.CartTest.pays() is @Disabled"/>
  </testcase>
  <testcase name="stock" classname="shop.CartTest" time="0.002">
    <error message="no database" type="java.lang.IllegalStateException"><![CDATA[java.lang.IllegalStateException: no database
	at shop.CartTest.stock(CartTest.java:6)
]]></error>
    <rerunError message="no database" type="java.lang.IllegalStateException">
      <stackTrace><![CDATA[java.lang.IllegalStateException: no database
	at shop.CartTest.stock(CartTest.java:6)
]]></stackTrace>
    </rerunError>
  </testcase>
</testsuite>