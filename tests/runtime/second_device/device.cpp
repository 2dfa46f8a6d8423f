// A torch PrivateUse1 device on host memory, as test equipment. Its ops run on the CPU, but it has
// its own storage, random stream and autograd thread, and an index_add_ that adds in any order.

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Context.h>
#include <ATen/EmptyTensor.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <ATen/native/CPUFallback.h>
#include <ATen/native/Resize.h>
#include <ATen/ops/_reshape_alias_native.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/randperm.h>
#include <ATen/ops/unfold_native.h>
#include <ATen/ops/view_native.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <torch/library.h>

#include <cstring>
#include <random>

namespace {

using at::Tensor;
using c10::IntArrayRef;
using std::optional;

constexpr auto kType = c10::DeviceType::PrivateUse1;
constexpr c10::DispatchKeySet kKeys(c10::DispatchKey::PrivateUse1);
const c10::Device kDevice(kType, 0);

struct Allocator : c10::Allocator {
  c10::DataPtr allocate(size_t size) override {
    void* data = std::aligned_alloc(64, (size / 64 + 1) * 64);
    return {data, data, &std::free, kDevice};
  }
  void copy_data(void* destination, const void* source, size_t size) const override {
    default_copy_data(destination, source, size);
  }
} allocator;

struct Guard : c10::impl::NoOpDeviceGuardImpl<kType> {
  c10::Device getDevice() const override { return kDevice; }
  c10::Device exchangeDevice(c10::Device) const override { return kDevice; }
  c10::Stream getStream(c10::Device) const noexcept override {
    return c10::Stream(c10::Stream::DEFAULT, kDevice);
  }
  c10::Stream exchangeStream(c10::Stream stream) const noexcept override { return stream; }
  void record(void**, const c10::Stream&, c10::DeviceIndex, c10::EventFlag) const override {}
  void block(void*, const c10::Stream&) const override {}
  void synchronizeDevice(c10::DeviceIndex) const override {}
};

struct Hooks : at::PrivateUse1HooksInterface {
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  bool hasPrimaryContext(c10::DeviceIndex) const override { return true; }
  c10::Allocator* getPinnedMemoryAllocator() const override { return c10::GetCPUAllocator(); }
};

C10_REGISTER_GUARD_IMPL(PrivateUse1, Guard);
const bool is_registered = [] {
  c10::SetAllocator(kType, &allocator);
  at::RegisterPrivateUse1HooksInterface(new Hooks);
  return true;
}();

// A CPU tensor on the same memory.
Tensor view_on_host(const Tensor& tensor) {
  if (tensor.is_cpu()) return tensor;
  return at::from_blob(
      tensor.data_ptr(), tensor.sizes(), tensor.strides(), at::dtype(tensor.scalar_type()));
}

Tensor create_empty(
    IntArrayRef size, optional<c10::ScalarType> dtype, optional<c10::Layout>,
    optional<c10::Device>, optional<bool>, optional<c10::MemoryFormat> format) {
  return at::detail::empty_generic(size, &allocator, kKeys, c10::dtype_or_default(dtype), format);
}

Tensor create_strided(
    IntArrayRef size, IntArrayRef stride, optional<c10::ScalarType> dtype, optional<c10::Layout>,
    optional<c10::Device>, optional<bool>) {
  return at::detail::empty_strided_generic(
      size, stride, &allocator, kKeys, c10::dtype_or_default(dtype));
}

const Tensor& resize(const Tensor& self, IntArrayRef size, optional<c10::MemoryFormat>) {
  if (self.sizes() == size) return self;
  self.unsafeGetTensorImpl()->set_sizes_contiguous(size);
  size_t byte_count = (self.storage_offset() + self.numel()) * self.itemsize();
  if (byte_count > self.storage().nbytes()) {
    c10::DataPtr data = allocator.allocate(byte_count);
    std::memcpy(data.get(), self.storage().data(), self.storage().nbytes());
    self.storage().set_data_ptr_noswap(std::move(data));
    self.storage().set_nbytes(byte_count);
  }
  return self;
}

Tensor copy_from(const Tensor& source, const Tensor& destination, bool) {
  view_on_host(destination).copy_(view_on_host(source));
  return destination;
}

Tensor copy_and_resize(const Tensor& source, const Tensor& destination) {
  return copy_from(source, destination.resize_(source.sizes()), false);
}

Tensor& set_storage(
    Tensor& self, c10::Storage storage, int64_t offset, IntArrayRef size, IntArrayRef stride) {
  self.unsafeGetTensorImpl()->set_storage_keep_dtype(std::move(storage));
  self.unsafeGetTensorImpl()->set_sizes_and_strides(size, stride, offset);
  return self;
}

Tensor& add_at_indices(
    Tensor& self, int64_t dim, const Tensor& index, const Tensor& source, const c10::Scalar& alpha) {
  Tensor indices = view_on_host(index), values = view_on_host(source);
  if (!at::globalContext().deterministicAlgorithms()) {
    Tensor order = at::randperm(index.numel(), at::detail::createCPUGenerator(std::random_device()()));
    indices = indices.index_select(0, order);
    values = values.index_select(dim, order);
  }
  view_on_host(self).index_add_(dim, indices, values, alpha);
  return self;
}

// The Python module owns the device's generator, and passes it in once.
optional<at::Generator> generator;
void set_generator(optional<at::Generator> value) { generator = value; }

void run_on_cpu(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  at::Generator cpu_generator = at::detail::getDefaultCPUGenerator();
  auto swap_streams = [&] {
    if (!op.hasTag(at::Tag::nondeterministic_seeded)) return;
    Tensor state = cpu_generator.get_state();
    cpu_generator.set_state(generator->get_state());
    generator->set_state(state);
  };
  swap_streams();
  at::native::cpu_fallback(op, stack);
  swap_streams();
}

TORCH_LIBRARY(testdevice, library) { library.def("set_generator", &set_generator); }

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("empty.memory_format", &create_empty);
  library.impl("empty_strided", &create_strided);
  library.impl("resize_", &resize);
  library.impl("set_.source_Storage_storage_offset", &set_storage);
  library.impl("_copy_from", &copy_from);
  library.impl("_copy_from_and_resize", &copy_and_resize);
  library.impl("as_strided", &at::native::as_strided_tensorimpl);
  library.impl("view", &at::native::view);
  library.impl("_reshape_alias", &at::native::_reshape_alias);
  library.impl("unfold", &at::native::unfold);
  library.impl("index_add_", &add_at_indices);
}

TORCH_LIBRARY_IMPL(_, PrivateUse1, library) {
  library.fallback(torch::CppFunction::makeFromBoxedFunction<&run_on_cpu>());
}

}  // namespace
