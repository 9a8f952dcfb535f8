"""The report: a page, its pictures, and figures and tables for a paper."""
