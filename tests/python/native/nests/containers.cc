#include <algorithm>
#include <array>
#include <cassert>
#include <numeric>
#include <stdexcept>
#include <vector>

using Vector = std::vector<double>;
using Table = std::vector<Vector>;

struct Matrix {
  std::size_t rows, columns;
  Vector data;
  double& operator()(std::size_t i, std::size_t j) { return data[i * columns + j]; }
  double operator()(std::size_t i, std::size_t j) const {
    assert(i < rows && j < columns);
    return data[i * columns + j];
  }
};

struct Point {
  double x, y, z;
  Point operator-(const Point& other) const { return {x - other.x, y - other.y, z - other.z}; }
  double square() const { return x * x + y * y + z * z; }
};

KERNEL void multiply(Matrix& c, const Matrix& a, const Matrix& b) {
  for (std::size_t i = 0; i < a.rows; ++i) // runs
    for (std::size_t j = 0; j < b.columns; ++j)
      for (std::size_t k = 0; k < a.columns; ++k) c(i, j) += a(i, k) * b(k, j);
}

KERNEL void by_range(Vector& v) {
  for (double& x : v) x = x * x + 1; // runs
}

KERNEL double by_ranges(const Table& table) {
  double sum = 0;
  for (const Vector& row : table) // runs
    for (double x : row) sum += x;
  return sum;
}

KERNEL void by_sizes(Table& table) {
  for (std::size_t i = 1; i < table.size(); ++i) // runs
    for (std::size_t j = 0; j < table[0].size(); ++j) table[i][j] += table[i - 1][j];
}

KERNEL void by_own_sizes(Table& table) {
  for (std::size_t i = 0; i < table.size(); ++i) // runs
    for (std::size_t j = 0; j < table[i].size(); ++j) table[i][j] *= 2;
}

KERNEL void by_algorithms(Vector& a, const Vector& b) {
  std::transform(a.begin(), a.end(), b.begin(), a.begin(), std::minus<>()); // runs
  printf("%a\n", std::inner_product(a.begin(), a.end(), b.begin(), 0.0)); // runs
  printf("%td\n", std::max_element(a.begin(), a.end()) - a.begin()); // runs
}

KERNEL void nearest(std::vector<std::array<double, 3>>& out, const std::vector<Point>& points) {
  for (std::size_t i = 0; i < points.size(); ++i) { // runs
    double best = 1e9;
    for (const Point& other : points)
      if (&other != &points[i]) best = std::min(best, (other - points[i]).square());
    out[i] = {best, points[i].x, 0};
  }
}

KERNEL void with_a_temporary(Matrix& a) {
  for (std::size_t i = 0; i < a.rows; ++i) { // runs
    Vector row(a.columns);
    for (std::size_t j = 0; j < a.columns; ++j) row[j] += a(i, j);
    for (std::size_t j = 0; j < a.columns; ++j) a(i, j) = row[a.columns - 1 - j];
  }
}

KERNEL void checked(Vector& a, const Vector& b, int n) {
  for (int i = 0; i < n; ++i) a.at(i) += b.at(i); // runs
}

KERNEL void refuse_large(Vector& a, double limit) {
  for (std::size_t i = 0; i < a.size(); ++i) { // runs
    if (a[i] > limit) throw std::range_error(std::to_string(i));
    a[i] = -a[i];
  }
}

KERNEL void grow(Vector& a, int n) {
  for (int i = 0; i < n; ++i) a.push_back(i); // left: it
}

PLAIN static Vector vector_of(std::size_t count) {
  const double* start = numbers(count);
  return {start, start + count};
}

PLAIN int main() {
  for (const std::size_t n : {21, 1, 0}) {
    Matrix a{n, n + 2, vector_of(n * (n + 2))}, b{n + 2, 9, vector_of((n + 2) * 9)}, c{n, 9, vector_of(n * 9)};
    multiply(c, a, b); SHOW(c.data.data(), c.data.size());
    with_a_temporary(c); SHOW(c.data.data(), c.data.size());
    Vector v = vector_of(n * n), w = vector_of(n * n);
    by_range(v); by_algorithms(v, w); checked(v, w, n * n); SHOW(v.data(), v.size());
    Table table;
    for (std::size_t i = 0; i < n; ++i) table.push_back(vector_of(n + 3));
    by_sizes(table); by_own_sizes(table);
    printf("%a\n", by_ranges(table));
    table.push_back(vector_of(2));
    by_own_sizes(table);
    printf("%a\n", by_ranges(table));
    std::vector<Point> points;
    for (std::size_t i = 0; i < n; ++i) points.push_back({v[i], w[i], v[n * n - 1 - i]});
    std::vector<std::array<double, 3>> out(n);
    nearest(out, points); SHOW(out.data(), n);
    try { checked(v, w, n * n + 1); } catch (const std::out_of_range&) { puts("out of range"); }
    try { refuse_large(w, 1.29); } catch (const std::range_error& error) { puts(error.what()); }
    grow(v, 5); SHOW(v.data(), v.size()); SHOW(w.data(), w.size());
  }
}
