# Generates the decoder from the system's onnx.proto.
find_program(PROTOC_C protoc-c REQUIRED)
find_file(ONNX_PROTO onnx/onnx.proto REQUIRED)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${ONNX_PROTO}")

# The package prefixes the symbols. An older schema is given the later fields that change what a function means.
file(READ "${ONNX_PROTO}" schema)
string(REPLACE "package onnx;" "package ingot.onnx;" schema "${schema}")
if(NOT schema MATCHES "attribute_proto = 11;")
  string(REPLACE "message FunctionProto {" "message FunctionProto { repeated AttributeProto attribute_proto = 11;"
                 schema "${schema}")
endif()
if(NOT schema MATCHES "overload = 13;")
  string(REPLACE "message FunctionProto {" "message FunctionProto { optional string overload = 13;" schema "${schema}")
  string(REPLACE "message NodeProto {" "message NodeProto { optional string overload = 8;" schema "${schema}")
endif()
# Exporters note in these which tensors are parameters.
if(NOT schema MATCHES "metadata_props = 16;")
  set(notes "repeated StringStringEntryProto metadata_props")
  string(REPLACE "message NodeProto {" "message NodeProto { ${notes} = 9;" schema "${schema}")
  string(REPLACE "message GraphProto {" "message GraphProto { ${notes} = 16;" schema "${schema}")
  string(REPLACE "message ValueInfoProto {" "message ValueInfoProto { ${notes} = 4;" schema "${schema}")
endif()
file(WRITE "${CMAKE_CURRENT_BINARY_DIR}/onnx.proto.new" "${schema}")
configure_file("${CMAKE_CURRENT_BINARY_DIR}/onnx.proto.new" onnx.proto COPYONLY)

add_custom_command(
  OUTPUT onnx.pb-c.c onnx.pb-c.h
  COMMAND "${PROTOC_C}" --c_out=. onnx.proto
  DEPENDS "${CMAKE_CURRENT_BINARY_DIR}/onnx.proto"
  VERBATIM)
add_library(ingot_onnx_schema OBJECT onnx.pb-c.c)
target_include_directories(ingot_onnx_schema SYSTEM PUBLIC "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(ingot_onnx_schema PUBLIC PkgConfig::LIBRARIES)
