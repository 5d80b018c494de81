package glue

import (
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"terraform.local/sneeze/internal/catalog"
)

func fromTable(id catalog.ID, t *types.Table) catalog.Table {
	table := catalog.Table{
		ID:               id,
		Version:          aws.ToString(t.VersionId),
		Description:      aws.ToString(t.Description),
		Owner:            aws.ToString(t.Owner),
		Type:             aws.ToString(t.TableType),
		Retention:        t.Retention,
		LastAccess:       utc(t.LastAccessTime),
		LastAnalyzed:     utc(t.LastAnalyzedTime),
		Parameters:       orNil(t.Parameters),
		PartitionKeys:    convert(t.PartitionKeys, fromColumn),
		Storage:          fromStorage(t.StorageDescriptor),
		ViewOriginalText: aws.ToString(t.ViewOriginalText),
		ViewExpandedText: aws.ToString(t.ViewExpandedText),
		LakeFormation:    t.IsRegisteredWithLakeFormation,
	}
	if t.StorageDescriptor != nil {
		table.Storage.Columns = convert(t.StorageDescriptor.Columns, fromColumn)
	}
	switch {
	case t.TargetTable != nil:
		table.Foreign = catalog.ResourceLink
	case t.FederatedTable != nil:
		table.Foreign = "federated table"
	case t.ViewDefinition != nil || aws.ToBool(t.IsMultiDialectView) || aws.ToBool(t.IsMaterializedView):
		table.Foreign = "view"
	default:
		table.Foreign = catalog.ForeignKind(table)
	}
	return table
}

// fromPartition leaves out the columns, which partitions share.
func fromPartition(p types.Partition) catalog.Partition {
	return catalog.Partition{
		Values:       p.Values,
		Storage:      fromStorage(p.StorageDescriptor),
		Parameters:   orNil(p.Parameters),
		LastAccess:   utc(p.LastAccessTime),
		LastAnalyzed: utc(p.LastAnalyzedTime),
	}
}

// fromStorage leaves out the columns.
func fromStorage(sd *types.StorageDescriptor) catalog.Storage {
	if sd == nil {
		return catalog.Storage{}
	}
	s := catalog.Storage{
		Location:            aws.ToString(sd.Location),
		AdditionalLocations: listOrNil(sd.AdditionalLocations),
		InputFormat:         aws.ToString(sd.InputFormat),
		OutputFormat:        aws.ToString(sd.OutputFormat),
		Compressed:          sd.Compressed,
		Buckets:             sd.NumberOfBuckets,
		BucketColumns:       listOrNil(sd.BucketColumns),
		Subdirectories:      sd.StoredAsSubDirectories,
		Parameters:          orNil(sd.Parameters),
		SchemaReference:     fromReference(sd.SchemaReference),
		SortColumns: convert(sd.SortColumns, func(o types.Order) catalog.SortColumn {
			return catalog.SortColumn{Column: aws.ToString(o.Column), Order: o.SortOrder}
		}),
	}
	if i := sd.SerdeInfo; i != nil {
		s.Serde = catalog.Serde{
			Name: aws.ToString(i.Name), Library: aws.ToString(i.SerializationLibrary), Parameters: orNil(i.Parameters),
		}
	}
	if i := sd.SkewedInfo; i != nil {
		s.Skew = &catalog.Skew{
			Columns: listOrNil(i.SkewedColumnNames), Values: listOrNil(i.SkewedColumnValues),
			Locations: orNil(i.SkewedColumnValueLocationMaps),
		}
	}
	return s
}

func fromReference(r *types.SchemaReference) *catalog.SchemaReference {
	if r == nil {
		return nil
	}
	ref := &catalog.SchemaReference{VersionID: aws.ToString(r.SchemaVersionId), Version: aws.ToInt64(r.SchemaVersionNumber)}
	if id := r.SchemaId; id != nil {
		ref.Registry, ref.Name, ref.ARN = aws.ToString(id.RegistryName), aws.ToString(id.SchemaName), aws.ToString(id.SchemaArn)
	}
	return ref
}

func fromColumn(c types.Column) catalog.Column {
	return catalog.Column{
		Name: aws.ToString(c.Name), Type: aws.ToString(c.Type), Comment: aws.ToString(c.Comment), Parameters: orNil(c.Parameters),
	}
}

func fromIndex(d types.PartitionIndexDescriptor) catalog.Index {
	keys := convert(d.Keys, func(k types.KeySchemaElement) string { return aws.ToString(k.Name) })
	return catalog.Index{Name: aws.ToString(d.IndexName), Keys: keys}
}

// convert maps a list, and gives nil for an empty one.
func convert[A, B any](from []A, f func(A) B) []B {
	if len(from) == 0 {
		return nil
	}
	to := make([]B, len(from))
	for i, a := range from {
		to[i] = f(a)
	}
	return to
}

func orNil(m map[string]string) map[string]string {
	if len(m) == 0 {
		return nil
	}
	return m
}

func listOrNil(list []string) []string {
	if len(list) == 0 {
		return nil
	}
	return list
}

func utc(t *time.Time) *time.Time {
	if t == nil {
		return nil
	}
	return new(t.UTC())
}
