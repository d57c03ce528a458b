// The peer in gpu_sparse.py: Y = A X by cusparseSpMM on BSR. Each function gives cuSPARSE's status.
#include <cuda_runtime.h>
#include <cusparse.h>

namespace {

cusparseHandle_t handle;
cusparseSpMatDescr_t matrix;
cusparseDnMatDescr_t x, y;
cudaDataType type;
void* workspace;

/// The arguments that the product and the query for its workspace share.
template <class Function, class Last>
cusparseStatus_t call(Function function, Last last) {
  static const float singles[] = {0, 1};
  static const double doubles[] = {0, 1};
  const auto factor = [](int n) {
    return type == CUDA_R_32F ? static_cast<const void*>(&singles[n]) : &doubles[n];
  };
  return function(handle, CUSPARSE_OPERATION_NON_TRANSPOSE, CUSPARSE_OPERATION_NON_TRANSPOSE,
                  factor(1), matrix, x, factor(0), y, type, CUSPARSE_SPMM_BSR_ALG1, last);
}

}  // namespace

#define TRY(expression) \
  if (const cusparseStatus_t status = expression) return status

/// For a square matrix with square blocks and 32-bit indices. All arrays are on the device.
extern "C" int set_matrix(long block_rows, long blocks, long size, long item_bytes, void* starts,
                          void* columns, void* values) {
  if (handle == nullptr) TRY(cusparseCreate(&handle));
  if (matrix != nullptr) TRY(cusparseDestroySpMat(matrix));
  matrix = nullptr;
  type = item_bytes == 4 ? CUDA_R_32F : CUDA_R_64F;
  return cusparseCreateBsr(&matrix, block_rows, block_rows, blocks, size, size, starts, columns,
                           values, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO,
                           type, CUSPARSE_ORDER_ROW);
}

extern "C" int set_operands(long rows, long count, long is_row_major, void* x_data, void* y_data) {
  const auto describe = [&](cusparseDnMatDescr_t& dense, void* data) {
    if (dense != nullptr) TRY(cusparseDestroyDnMat(dense));
    dense = nullptr;
    return cusparseCreateDnMat(&dense, rows, count, is_row_major ? count : rows, data, type,
                               is_row_major ? CUSPARSE_ORDER_ROW : CUSPARSE_ORDER_COL);
  };
  TRY(describe(x, x_data));
  TRY(describe(y, y_data));
  size_t bytes = 0;
  TRY(call(cusparseSpMM_bufferSize, &bytes));
  cudaFree(workspace);
  workspace = nullptr;
  return cudaMalloc(&workspace, bytes + 1) == cudaSuccess ? 0 : CUSPARSE_STATUS_ALLOC_FAILED;
}

extern "C" int multiply() { return call(cusparseSpMM, workspace); }
