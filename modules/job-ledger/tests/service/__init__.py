"""A package, so that its files share the fixtures that take seconds to set up."""
