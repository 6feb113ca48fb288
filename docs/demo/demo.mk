PACKAGES_demo += $(PACKAGES_build) python3=python3 gzip=gzip

.PHONY: demo

demo: packages-demo
	$(MAKE) $(JOBS) $(BUILD)/stallsplit
	exec python3 -u docs/demo/demo.py $(BUILD)/stallsplit
