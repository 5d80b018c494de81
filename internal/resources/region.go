package resources

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"terraform.local/sneeze/internal/catalog"
)

// regionKey is for the private state. A table's id names no region, so with the wrong one a refresh would take the table
// for deleted, or another of the same name for it.
const regionKey = "region"

// saveRegion records where a table is. An empty region removes the record.
func saveRegion(ctx context.Context, private privateStore, region string, diags *diag.Diagnostics) {
	var data []byte
	if region != "" {
		data, _ = json.Marshal(region) // A string always encodes.
	}
	diags.Append(private.SetKey(ctx, regionKey, data)...)
}

// checkRegion reports an error if the table is recorded in another region than the provider's. The session may be nil.
func (s *Session) checkRegion(ctx context.Context, private privateStore, id catalog.ID, diags *diag.Diagnostics) {
	data, _ := private.GetKey(ctx, regionKey)
	var recorded string
	if s == nil || s.Region == "" || json.Unmarshal(data, &recorded) != nil || recorded == s.Region {
		return
	}
	diags.AddError("Wrong region for "+id.String(), fmt.Sprintf("The state has this table in %s, and the sneeze provider's "+
		"region is %s. Correct the provider's region or profile. To manage a table in %[2]s instead, first take this one out "+
		"with terraform state rm.", recorded, s.Region))
}
