package resources

import (
	"time"

	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/table"
)

type erasureModel struct {
	Path       string       `tfsdk:"path"`
	BegunAt    string       `tfsdk:"begun_at"`
	FinishedAt types.String `tfsdk:"finished_at"`
	Folders    types.List   `tfsdk:"folders_searched"`
	Backups    types.List   `tfsdk:"backups_searched"`
	Objects    int          `tfsdk:"objects_searched"`
	Replicated bool         `tfsdk:"replicated"`
}

func erasuresAttribute() schema.Attribute {
	texts := func(description string) schema.Attribute {
		return schema.ListAttribute{Computed: true, ElementType: types.StringType, MarkdownDescription: description}
	}
	return schema.ListNestedAttribute{
		Computed: true, MarkdownDescription: "The record of each [erase](../guides/erasing.md#the-record), oldest first.",
		NestedObject: schema.NestedAttributeObject{Attributes: map[string]schema.Attribute{
			"path":             computedText("The column or field."),
			"begun_at":         computedText("When the erase began, in RFC 3339."),
			"finished_at":      computedText("When a search found nothing left, or null if the erase is unfinished."),
			"folders_searched": texts("The folders that this search listed, up to 100."),
			"backups_searched": texts("The ids of the backups among them, up to the newest 100."),
			"objects_searched": computedNumber("How many objects it found there. Each S3 version counts as one."),
			"replicated": schema.BoolAttribute{Computed: true, MarkdownDescription: "Whether S3 had replicated an object that " +
				"held the values. The erase did not reach the replica."},
		}},
	}
}

func erasuresOf(entry catalog.Table) ([]erasureModel, error) {
	records, err := table.ErasuresOf(entry)
	models := make([]erasureModel, len(records))
	for i, e := range records {
		models[i] = erasureModel{Path: e.Path.String(), BegunAt: e.Begun.Format(time.RFC3339), Folders: textList(e.Folders),
			Backups: textList(e.Backups), Objects: e.Objects, Replicated: e.Replicated}
		if !e.Finished.IsZero() {
			models[i].FinishedAt = types.StringValue(e.Finished.Format(time.RFC3339))
		}
	}
	return models, err
}
