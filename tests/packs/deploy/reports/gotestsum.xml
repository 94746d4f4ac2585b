<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="6" failures="1" errors="0" time="10.707983">
	<testsuite tests="6" failures="1" time="0.004000" name="shop/cart" timestamp="2026-12-25T19:46:52Z">
		<properties>
					</properties>
		<testcase classname="shop/cart" name="TestRounds" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestRounds&#xA;    cart_test.go:6: �[31mhalf goes up�[0m&#xA;--- FAIL: TestRounds (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="shop/cart" name="TestPays" time="0.000000">
			<skipped message="=== RUN   TestPays&#xA;    cart_test.go:7: needs a card reader&#xA;--- SKIP: TestPays (0.00s)&#xA;"></skipped>
		</testcase>
		<testcase classname="shop/cart" name="TestAdds" time="0.000000"></testcase>
		<testcase classname="shop/cart" name="TestCurrencies/euro" time="0.000000"></testcase>
		<testcase classname="shop/cart" name="TestCurrencies/yen" time="0.000000"></testcase>
		<testcase classname="shop/cart" name="TestCurrencies" time="0.000000"></testcase>
	</testsuite>
</testsuites>