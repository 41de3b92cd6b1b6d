package released

import (
	"fmt"
	"os"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	_ "github.com/xgbrun/xgbrun/plugin" // It registers runner.proto.
)

// protocolOf lists the methods, messages, fields and enum values of a file.
func protocolOf(file *descriptorpb.FileDescriptorProto) []string {
	lines := typesOf(file.GetPackage(), file.MessageType, file.EnumType)
	for _, service := range file.Service {
		for _, method := range service.Method {
			lines = append(lines, fmt.Sprintf("rpc %s.%s.%s(%s%s) returns (%s%s)", file.GetPackage(), service.GetName(), method.GetName(),
				stream(method.GetClientStreaming()), method.GetInputType(), stream(method.GetServerStreaming()), method.GetOutputType()))
		}
	}
	return lines
}

func stream(streaming bool) string {
	if streaming {
		return "stream "
	}
	return ""
}

func typesOf(scope string, messages []*descriptorpb.DescriptorProto, enums []*descriptorpb.EnumDescriptorProto) []string {
	var lines []string
	for _, enum := range enums {
		for _, value := range enum.Value {
			lines = append(lines, fmt.Sprintf("enum %s.%s.%s = %d", scope, enum.GetName(), value.GetName(), value.GetNumber()))
		}
	}
	for _, message := range messages {
		name := scope + "." + message.GetName()
		lines = append(lines, "message "+name)
		for _, field := range message.Field {
			line := fmt.Sprintf("field %s.%s = %d: %v %v%s", name, field.GetName(), field.GetNumber(),
				field.GetLabel(), field.GetType(), field.GetTypeName())
			if field.OneofIndex != nil {
				line += " in oneof " + message.OneofDecl[field.GetOneofIndex()].GetName()
			}
			lines = append(lines, line)
		}
		lines = append(lines, typesOf(name, message.NestedType, message.EnumType)...)
	}
	return lines
}

func TestNoPartOfTheProtocolIsLostInGo(t *testing.T) {
	file, err := protoregistry.GlobalFiles.FindFileByPath("plugin/runner.proto")
	if err != nil {
		t.Fatal(err)
	}
	checkRecord(t, "proto.txt", protocolOf(protodesc.ToFileDescriptorProto(file)))
}

// tests/test_released.py checks that this descriptor is what runner.proto compiles to.
func TestNoPartOfTheProtocolIsLostInPython(t *testing.T) {
	data, err := os.ReadFile("../../dask-bridge/src/xgbrun/runner.binpb")
	if err != nil {
		t.Fatal(err)
	}
	var set descriptorpb.FileDescriptorSet
	if err := proto.Unmarshal(data, &set); err != nil {
		t.Fatal(err)
	}
	checkRecord(t, "proto.txt", protocolOf(set.File[0]))
}
