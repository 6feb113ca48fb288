# Real services, and load for them.
PACKAGES_test += nginx=nginx wrk=wrk redis-server=redis-server default-jdk-headless=javac \
	xz-utils=xz postgresql=pg_lsclusters
