# Hudi's own writers and readers, and Hadoop's S3 client for them. MAVEN_CENTRAL is set in delta.mk.

# $(call hudi_jar,folder,artifact,version,SHA-256) pins one jar.
define hudi_jar
tools-hudi: .tools/hudi/$(2)-$(3).jar
.tools/hudi/$(2)-$(3).jar: tools/hudi.mk
	curl --fail --silent --show-error --location --retry 3 --create-dirs --output $$@.part \
		"$$(MAVEN_CENTRAL)/$(1)/$(2)/$(3)/$(2)-$(3).jar"
	echo "$(4)  $$@.part" | shasum --algorithm 256 --check --quiet
	mv $$@.part $$@
endef

.PHONY: tools-hudi
tools: tools-hudi

$(eval $(call hudi_jar,org/apache/hudi,hudi-spark3.5-bundle_2.12,0.15.0,aab6ecdb5c65fcd20406b980b31ccec294fae95693de947d5778f0b3fb4e302a))
$(eval $(call hudi_jar,org/apache/hudi,hudi-spark3.5-bundle_2.12,1.0.2,2c2ab65a11e91265e4b7346f954448c46df52d66fb72f52dad83767b621deae8))
$(eval $(call hudi_jar,org/apache/hudi,hudi-spark3.5-bundle_2.12,1.1.1,5470908f0d26897fb6e0768790e6c75e3d05d2fa013f7d81c8f90c74056d1604))
$(eval $(call hudi_jar,org/apache/hadoop,hadoop-aws,3.3.4,53f9ae03c681a30a50aa17524bd9790ab596b28481858e54efd989a826ed3a4a))
# The parts of the 281 MB aws-java-sdk-bundle that hadoop-aws loads.
$(eval $(call hudi_jar,com/amazonaws,aws-java-sdk-core,1.12.262,06fed99f929c389e168278c1b111aaf1afb270d07202fbbce92e73d1e4279678))
$(eval $(call hudi_jar,com/amazonaws,aws-java-sdk-s3,1.12.262,a0cb7580178bc0d4d3558295a5bb890008478da8a6b3241989c71238b0ed3be5))
$(eval $(call hudi_jar,com/amazonaws,aws-java-sdk-dynamodb,1.12.262,7af4ba06d0d9b3c2ab435089caecd0567810d203aa285f7aa72861f1964d442e))
