# The writers and readers of Iceberg tables that the acceptance tests use.

MAVEN_CENTRAL ?= https://repo.maven.apache.org/maven2
ICEBERG_JAR := org/apache/iceberg/iceberg-spark-runtime-3.5_2.12/1.10.2/iceberg-spark-runtime-3.5_2.12-1.10.2.jar
ICEBERG_SHA256 := c562d482dcd16b666e808b755469fbc4b2604284b41622c9d87e2c02b7cc6c5f

.PHONY: tools-iceberg
tools: tools-iceberg
tools-iceberg: .tools/python/.iceberg .tools/iceberg/spark-runtime.jar .tools/iceberg-rest/.jars

.tools/python/.iceberg: tools/python-iceberg.txt .tools/python/.readers
	$(PIP_INSTALL) $<
	touch $@

.tools/iceberg/spark-runtime.jar: tools/iceberg.mk
	curl --fail --silent --show-error --location --retry 3 --create-dirs --output $@ "$(MAVEN_CENTRAL)/$(ICEBERG_JAR)"
	echo "$(ICEBERG_SHA256)  $@" | shasum --algorithm 256 --check --quiet

# Iceberg's own REST server. The jars lie in one folder, which is its class path.
.tools/iceberg-rest/.jars: tools/jars-iceberg-rest.txt
	rm -rf .tools/iceberg-rest
	while read -r sum jar; do \
		file=".tools/iceberg-rest/$${jar##*/}"; \
		curl --fail --silent --show-error --location --retry 3 --create-dirs --output "$$file" "$(MAVEN_CENTRAL)/$$jar" || exit; \
		echo "$$sum  $$file" | shasum --algorithm 256 --check --quiet || exit; \
	done <$<
	touch $@
