package tools

import (
	"reflect"
	"slices"

	"github.com/invopop/jsonschema"
)

// schemaOf makes a flat schema of the plainest kind. Some client or other drops a tool over each of
// $ref, $defs, $schema and additionalProperties. Unknown arguments are refused by our own validation.
func schemaOf(goType reflect.Type) *jsonschema.Schema {
	reflector := jsonschema.Reflector{DoNotReference: true, Anonymous: true, AllowAdditionalProperties: true}
	schema := reflector.ReflectFromType(goType)
	schema.Version = ""
	eachSchema(schema, func(s *jsonschema.Schema) { s.AdditionalProperties = nil })
	return schema
}

// outputSchema requires no fractional number, because the adapter leaves out one that is not finite.
func (t tool) outputSchema() *jsonschema.Schema {
	schema := schemaOf(t.answerType)
	eachSchema(schema, func(s *jsonschema.Schema) {
		isFractional := func(name string) bool { return s.Properties.Value(name).Type == "number" }
		s.Required = slices.DeleteFunc(s.Required, isFractional)
	})
	return schema
}

func eachSchema(schema *jsonschema.Schema, visit func(*jsonschema.Schema)) {
	visit(schema)
	if schema.Items != nil {
		eachSchema(schema.Items, visit)
	}
	if schema.Properties != nil {
		for property := range schema.Properties.ValuesFromOldest() {
			eachSchema(property, visit)
		}
	}
}
