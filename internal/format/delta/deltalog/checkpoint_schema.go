package deltalog

import "github.com/apache/arrow-go/v18/arrow"

// checkpointSchema is that of the checkpoints that sneeze writes. Its names are those of the actions' JSON.
var checkpointSchema = func() *arrow.Schema {
	text, boolean := arrow.BinaryTypes.String, arrow.FixedWidthTypes.Boolean
	integer, long := arrow.PrimitiveTypes.Int32, arrow.PrimitiveTypes.Int64
	texts, textMap := arrow.ListOfField(field("element", text)), arrow.MapOf(text, text)
	file := func(name string, own ...arrow.Field) arrow.Field {
		shared := []arrow.Field{
			field("path", text), field("partitionValues", textMap), field("size", long), field("dataChange", boolean),
			field("tags", textMap), field("baseRowId", long), field("defaultRowCommitVersion", long),
			group("deletionVector", field("storageType", text), field("pathOrInlineDv", text), field("offset", integer),
				field("sizeInBytes", integer), field("cardinality", long)),
		}
		return group(name, append(shared, own...)...)
	}
	return arrow.NewSchema([]arrow.Field{
		group("txn", field("appId", text), field("version", long), field("lastUpdated", long)),
		file("add", field("modificationTime", long), field("stats", text), field("clusteringProvider", text)),
		file("remove", field("deletionTimestamp", long), field("extendedFileMetadata", boolean)),
		group("metaData", field("id", text), field("name", text), field("description", text),
			group("format", field("provider", text), field("options", textMap)), field("schemaString", text),
			field("partitionColumns", texts), field("configuration", textMap), field("createdTime", long)),
		group("protocol", field("minReaderVersion", integer), field("minWriterVersion", integer),
			field("readerFeatures", texts), field("writerFeatures", texts)),
		group("domainMetadata", field("domain", text), field("configuration", text), field("removed", boolean)),
	}, nil)
}()

func field(name string, t arrow.DataType) arrow.Field {
	return arrow.Field{Name: name, Type: t, Nullable: true}
}

func group(name string, fields ...arrow.Field) arrow.Field {
	return field(name, arrow.StructOf(fields...))
}
