<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest" errors="1" failures="0" skipped="0" tests="1" time="0.166" timestamp="2026-12-25T19:46:46.007489+00:00" hostname="builder"><testcase classname="" name="test_broken" time="0.000"><error message="collection failure">ImportError while importing test module '/src/shop/test_broken.py'.
Hint: make sure your test modules/packages have valid Python names.
Traceback:
/python/lib/python3.11/importlib/__init__.py:126: in import_module
    return _bootstrap._gcd_import(name[level:], package, level)
           ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
test_broken.py:1: in &lt;module&gt;
    import missing_module
E   ModuleNotFoundError: No module named 'missing_module'</error></testcase></testsuite></testsuites>