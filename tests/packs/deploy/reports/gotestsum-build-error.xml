<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="1" failures="0" errors="1" time="0.231762">
	<testsuite tests="1" failures="0" time="0.005000" name="shop/cart" timestamp="2026-12-25T19:47:02Z">
		<properties>
					</properties>
		<testcase classname="shop/cart" name="TestAdds" time="0.000000"></testcase>
	</testsuite>
</testsuites>