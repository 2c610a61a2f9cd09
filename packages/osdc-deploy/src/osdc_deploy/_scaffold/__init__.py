"""Files for a consumer's repository. None that exists is ever replaced."""
