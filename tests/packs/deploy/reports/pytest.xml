<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest" errors="2" failures="1" skipped="2" tests="8" time="0.055" timestamp="2026-12-25T19:46:43.737877+00:00" hostname="builder"><testcase classname="test_cart" name="test_total[1]" time="0.001" /><testcase classname="test_cart" name="test_total[250]" time="0.000" /><testcase classname="test_cart" name="test_total[999]" time="0.000" /><testcase classname="test_cart" name="test_rounding" time="0.001"><failure message="AssertionError: #x1B[31mhalf goes up#x1B[0m&#10;assert 2 == 3&#10; +  where 2 = round(2.5)">def test_rounding():
&gt;       assert round(2.5) == 3, "\x1b[31mhalf goes up\x1b[0m"
E       AssertionError: #x1B[31mhalf goes up#x1B[0m
E       assert 2 == 3
E        +  where 2 = round(2.5)

test_cart.py:17: AssertionError</failure></testcase><testcase classname="test_cart" name="test_stock" time="0.000"><error message="failed on setup with &quot;RuntimeError: no database&quot;">@pytest.fixture
    def broken():
&gt;       raise RuntimeError("no database")
E       RuntimeError: no database

test_cart.py:5: RuntimeError</error></testcase><testcase classname="test_cart" name="test_order" time="0.000"><error message="failed on teardown with &quot;RuntimeError: connection left open&quot;">@pytest.fixture
    def leaky():
        yield
&gt;       raise RuntimeError("connection left open")
E       RuntimeError: connection left open

test_cart.py:10: RuntimeError</error></testcase><testcase classname="test_cart" name="test_terminal" time="0.000"><skipped type="pytest.skip" message="needs a card reader">/src/shop/test_cart.py:23: needs a card reader</skipped></testcase><testcase classname="test_cart" name="test_yen" time="0.000"><skipped type="pytest.xfail" message="known" /></testcase></testsuite></testsuites>