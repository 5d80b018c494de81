package resources

import (
	"context"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/sqltype"
)

// pureFunction is a provider function: a definition, and a result that depends on the arguments alone.
type pureFunction struct {
	name       string
	definition function.Definition
	compute    func(context.Context, function.ArgumentsData) (any, *function.FuncError)
}

func (f pureFunction) Metadata(_ context.Context, _ function.MetadataRequest, resp *function.MetadataResponse) {
	resp.Name = f.name
}

func (f pureFunction) Definition(_ context.Context, _ function.DefinitionRequest, resp *function.DefinitionResponse) {
	resp.Definition = f.definition
}

func (f pureFunction) Run(ctx context.Context, req function.RunRequest, resp *function.RunResponse) {
	var result any
	if result, resp.Error = f.compute(ctx, req.Arguments); resp.Error == nil {
		resp.Error = resp.Result.Set(ctx, result)
	}
}

// NewMergeColumns returns the merge_columns function.
func NewMergeColumns() function.Function {
	column := types.ObjectType{AttrTypes: map[string]attr.Type{"name": types.StringType, "type": types.StringType, "comment": types.StringType}}
	return pureFunction{name: "merge_columns", compute: mergeColumns, definition: function.Definition{
		Summary: "Merge lists of columns",
		MarkdownDescription: "Gives the union of some lists of columns, in order of first appearance. Where a name is in " +
			"several, its type is widened to hold them all, down to the fields of structs, and its first comment is kept. " +
			"Scalar types with nothing narrower in common become `string`; it is an error if not even that holds them.",
		VariadicParameter: columnsParameter("lists", "Lists of columns"),
		Return:            function.ListReturn{ElementType: column},
	}}
}

func mergeColumns(ctx context.Context, arguments function.ArgumentsData) (any, *function.FuncError) {
	var lists []types.Dynamic
	if err := arguments.Get(ctx, &lists); err != nil {
		return nil, err
	}
	var merged schema.Fields
	for i, list := range lists {
		fields, err := columnsArgument(list)
		if err != nil {
			return nil, function.NewFuncError(fmt.Sprintf("list %d: %v", i+1, err))
		}
		var conflicts []evolution.Conflict
		merged, conflicts = evolution.Merge(merged, fields)
		for _, c := range conflicts {
			if !c.Resolved {
				return nil, function.NewFuncError(fmt.Sprintf("%s is %s in list %d and %s before it, and no type holds both: "+
					"rename one of them (%s)", c.Path, c.B, i+1, c.A, evolution.IncompatibleType))
			}
		}
	}
	return listedColumns(merged), nil
}

// NewDiffColumns returns the diff_columns function.
func NewDiffColumns() function.Function {
	return pureFunction{name: "diff_columns", compute: diffColumns, definition: function.Definition{
		Summary: "List the changes between two lists of columns",
		MarkdownDescription: "Gives the lines that `changes` would have for turning one list of columns into exactly " +
			"another, so a column that `to` lacks is a `drop`. Comments are not compared, and a rename is never guessed. " +
			"It is an error if a type has no conversion to its new one.",
		Parameters: []function.Parameter{columnsParameter("from", "The old columns"), columnsParameter("to", "The new columns")},
		Return:     function.ListReturn{ElementType: types.StringType},
	}}
}

func diffColumns(ctx context.Context, arguments function.ArgumentsData) (any, *function.FuncError) {
	var lists [2]types.Dynamic
	if err := arguments.Get(ctx, &lists[0], &lists[1]); err != nil {
		return nil, err
	}
	var fields [2]schema.Fields
	for i, list := range lists {
		var err error
		if fields[i], err = columnsArgument(list); err != nil {
			return nil, function.NewArgumentFuncError(int64(i), err.Error())
		}
	}
	changes, err := evolution.Diff(fields[0], fields[1])
	if err != nil {
		return nil, function.NewFuncError(err.Error())
	}
	return textList(evolution.Lines(changes)), nil
}

// NewSQLType returns the sql_type function.
func NewSQLType() function.Function {
	var dialects []string
	for _, d := range sqltype.Mappings {
		dialects = append(dialects, d.Names...)
	}
	return pureFunction{name: "sql_type", compute: sqlType, definition: function.Definition{
		Summary: "Give the lake type for a PostgreSQL or MySQL type",
		MarkdownDescription: "Gives the type that holds the values of a database's column. Integers become `bigint` and text " +
			"becomes `string`, so that widening the source seldom rewrites the table. A decimal keeps its precision and scale.",
		Parameters: []function.Parameter{
			function.StringParameter{Name: "dialect", MarkdownDescription: "One of `" + strings.Join(dialects, "`, `") + "`."},
			function.StringParameter{Name: "type", MarkdownDescription: "The type as the database spells it, such as `numeric(12,2)`."},
		},
		Return: function.StringReturn{},
	}}
}

func sqlType(ctx context.Context, arguments function.ArgumentsData) (any, *function.FuncError) {
	var dialect, spelling string
	if err := arguments.Get(ctx, &dialect, &spelling); err != nil {
		return nil, err
	}
	t, err := sqltype.Lake(dialect, spelling)
	if err != nil {
		return nil, function.NewFuncError(err.Error())
	}
	return t.String(), nil
}
