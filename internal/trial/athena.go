package main

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/athena"
	"github.com/aws/aws-sdk-go-v2/service/athena/types"
)

const (
	pollInterval = 100 * time.Millisecond
	queryLimit   = 5 * time.Minute
)

// athenaClient is safe for concurrent queries.
type athenaClient struct {
	api                          *athena.Client
	database, workgroup, results string

	mu         sync.Mutex
	executions []*execution
}

// execution is what the clean-up must know of a query.
type execution struct {
	id     string
	output string // Empty if Athena keeps the result itself.
	ended  bool
}

// queryError is Athena's own verdict on a query. Any other error says nothing about the table.
type queryError struct{ reason string }

func (e *queryError) Error() string { return e.reason }

func (a *athenaClient) execute(ctx context.Context, sql string) error {
	_, err := a.runToEnd(ctx, sql)
	return err
}

// query returns the rows as text, such as "1 a, 2 null".
func (a *athenaClient) query(ctx context.Context, sql string) (string, error) {
	id, err := a.runToEnd(ctx, sql)
	if err != nil {
		return "", err
	}
	var rows []string
	pages := athena.NewGetQueryResultsPaginator(a.api, &athena.GetQueryResultsInput{QueryExecutionId: &id})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return "", err
		}
		if page.ResultSet == nil {
			continue
		}
		for _, row := range page.ResultSet.Rows {
			rows = append(rows, rowText(row))
		}
	}
	return strings.Join(rows[min(1, len(rows)):], ", "), nil // The first row has the columns' names.
}

func rowText(row types.Row) string {
	cells := make([]string, len(row.Data))
	for i, cell := range row.Data {
		cells[i] = "null"
		if cell.VarCharValue != nil {
			cells[i] = *cell.VarCharValue
		}
	}
	return strings.Join(cells, " ")
}

// runToEnd stops the query if ctx ends, and still waits for it, so that it writes nothing after the clean-up.
func (a *athenaClient) runToEnd(ctx context.Context, sql string) (id string, err error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	callCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), queryLimit)
	defer cancel()
	e, err := a.start(callCtx, sql)
	if err != nil {
		return "", err
	}
	for stopped := false; ; time.Sleep(pollInterval) {
		status, err := a.poll(callCtx, e)
		switch {
		case err != nil:
			return "", err
		case status.State == types.QueryExecutionStateSucceeded:
			return e.id, nil
		case status.State == types.QueryExecutionStateFailed:
			return "", &queryError{aws.ToString(status.StateChangeReason)}
		case status.State == types.QueryExecutionStateCancelled:
			return "", fmt.Errorf("query %s was cancelled: %s", e.id, aws.ToString(status.StateChangeReason))
		case ctx.Err() != nil && !stopped:
			// If this fails, the query ends by itself.
			_, _ = a.api.StopQueryExecution(callCtx, &athena.StopQueryExecutionInput{QueryExecutionId: &e.id})
			stopped = true
		}
	}
}

func (a *athenaClient) start(ctx context.Context, sql string) (*execution, error) {
	in := &athena.StartQueryExecutionInput{
		QueryString: &sql, QueryExecutionContext: &types.QueryExecutionContext{Database: &a.database},
	}
	if a.workgroup != "" {
		in.WorkGroup = &a.workgroup
	}
	if a.results != "" {
		in.ResultConfiguration = &types.ResultConfiguration{OutputLocation: &a.results}
	}
	out, err := a.api.StartQueryExecution(ctx, in)
	if err != nil {
		return nil, err
	}
	e := &execution{id: aws.ToString(out.QueryExecutionId)}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.executions = append(a.executions, e)
	return e, nil
}

func (a *athenaClient) poll(ctx context.Context, e *execution) (*types.QueryExecutionStatus, error) {
	out, err := a.api.GetQueryExecution(ctx, &athena.GetQueryExecutionInput{QueryExecutionId: &e.id})
	if err != nil {
		return nil, err
	}
	found := out.QueryExecution
	if found == nil || found.Status == nil {
		return nil, fmt.Errorf("query %s has no status: check that the endpoint is Athena's", e.id)
	}
	if found.ResultConfiguration != nil {
		e.output = aws.ToString(found.ResultConfiguration.OutputLocation)
	}
	state := found.Status.State
	e.ended = state != types.QueryExecutionStateQueued && state != types.QueryExecutionStateRunning
	return found.Status, nil
}
