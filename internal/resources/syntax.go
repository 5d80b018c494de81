package resources

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/store"
)

// syntax is one kind of text. As a validator it refuses what does not parse. As a plan modifier it keeps the state's
// spelling of the same thing, so that respelling a configuration plans nothing.
type syntax struct {
	kind      string
	canonical func(string) (string, error)
}

var (
	nameSyntax       = syntax{"name", canonicalName}
	typeSyntax       = syntax{"type", folded(schema.Parse)}
	columnTypeSyntax = syntax{"type", canonicalColumnType}
	sortSyntax       = syntax{"sort field", folded(evolution.ParseSortField)}
	pathSyntax       = syntax{"path", folded(schema.ParsePath)}
	locationSyntax   = syntax{"location", canonicalLocation}
	durationSyntax   = syntax{"duration", folded(parseDuration)}
	retentionSyntax  = syntax{"duration", folded(evolution.ParseRetention)}
	// transformSyntax leaves parsing to the format.
	transformSyntax = syntax{"transform", func(text string) (string, error) {
		return canonicalName(strings.ReplaceAll(text, " ", ""))
	}}
)

// Duration validates a text such as "90s".
func Duration() validator.String { return durationSyntax }

func canonicalName(text string) (string, error) {
	switch {
	case strings.TrimSpace(text) == "":
		return "", errors.New("it is empty")
	case strings.TrimSpace(text) != text:
		return "", errors.New("it starts or ends with a space or a line break, which trimspace() removes")
	}
	return strings.ToLower(text), nil
}

func canonicalColumnType(text string) (string, error) {
	t, err := schema.ParseDeclared(text)
	return strings.ToLower(t.Declaration()), err
}

// canonicalLocation ignores spaces around what a person typed. Those in a location from the catalog are part of its name.
func canonicalLocation(text string) (string, error) { return store.Clean(strings.TrimSpace(text)) }

func parseDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		return 0, errors.New(`write a number and a unit, such as "0s", "90s", "5m" or "1h30m"`)
	}
	return d, nil
}

func folded[T interface{ String() string }](parse func(string) (T, error)) func(string) (string, error) {
	return func(text string) (string, error) {
		value, err := parse(text)
		if err != nil {
			return "", err
		}
		return strings.ToLower(value.String()), nil
	}
}

func (s syntax) Description(context.Context) string { return "must be a valid " + s.kind }

func (s syntax) MarkdownDescription(ctx context.Context) string { return s.Description(ctx) }

func (s syntax) ValidateString(_ context.Context, req validator.StringRequest, resp *validator.StringResponse) {
	if req.ConfigValue.IsNull() || req.ConfigValue.IsUnknown() {
		return
	}
	if _, err := s.canonical(req.ConfigValue.ValueString()); err != nil {
		resp.Diagnostics.AddAttributeError(req.Path, coded("Invalid "+s.kind, evolution.InvalidSetting), sentence(req.Path.String()+": "+err.Error()))
	}
}

func (s syntax) same(a, b types.String) bool {
	if a.IsNull() || a.IsUnknown() || b.IsNull() || b.IsUnknown() {
		return false
	}
	first, errA := s.canonical(a.ValueString())
	second, errB := s.canonical(b.ValueString())
	return errA == nil && errB == nil && first == second
}

func (s syntax) PlanModifyString(_ context.Context, req planmodifier.StringRequest, resp *planmodifier.StringResponse) {
	if s.same(req.ConfigValue, req.StateValue) {
		resp.PlanValue = req.StateValue
	}
}

func (s syntax) PlanModifyList(ctx context.Context, req planmodifier.ListRequest, resp *planmodifier.ListResponse) {
	if req.ConfigValue.IsNull() || req.ConfigValue.IsUnknown() || req.StateValue.IsNull() {
		return
	}
	var config, state []types.String
	resp.Diagnostics.Append(req.ConfigValue.ElementsAs(ctx, &config, false)...)
	resp.Diagnostics.Append(req.StateValue.ElementsAs(ctx, &state, false)...)
	if slices.EqualFunc(config, state, s.same) {
		resp.PlanValue = req.StateValue
	}
}
