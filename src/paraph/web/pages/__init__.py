"""The pages that people see, and what a pack needs to add its own."""

from paraph.web.pages.installing import install
from paraph.web.pages.language import N_
from paraph.web.pages.site import Link, Pages
from paraph.web.pages.visit import Visit

__all__ = ["N_", "Link", "Pages", "Visit", "install"]
