#include "x86/decoding.hpp"

#include <cpuid.h>

#include <string_view>

namespace aqlsim::x86 {
namespace {

bool has_cpuid_bit(unsigned leaf, std::size_t word, unsigned bit) {
  std::array<unsigned, 4> words{};
  return __get_cpuid_count(leaf, 0, &words[0], &words[1], &words[2], &words[3]) != 0 && (words[word] & bit) != 0;
}

#define AQLSIM_HAS(feature) (__builtin_cpu_supports(feature) != 0)

/// By the start of the names that Zydis gives to instruction sets. The first match counts. CPUID is slow in a virtual
/// machine, so it is asked only about an instruction at hand.
constexpr std::pair<std::string_view, bool (*)()> instruction_sets[] = {
    {"I", [] { return true; }},
    {"LONGMODE", [] { return true; }},
    {"PENTIUM", [] { return true; }},
    {"PPRO", [] { return true; }},
    {"CMOV", [] { return true; }},
    {"FCMOV", [] { return true; }},
    {"X87", [] { return true; }},
    {"LAHF", [] { return true; }},
    {"CMPXCHG16B", [] { return true; }},
    {"SSE4A", [] { return AQLSIM_HAS("sse4a"); }},
    {"SSE4", [] { return AQLSIM_HAS("sse4.2"); }},
    {"SSE3", [] { return AQLSIM_HAS("sse3"); }},
    {"SSSE3", [] { return AQLSIM_HAS("ssse3"); }},
    {"SSE", [] { return true; }},
    {"POPCNT", [] { return AQLSIM_HAS("popcnt"); }},
    // Without the extension, the same bytes are BSR.
    {"LZCNT", [] { return true; }},
    {"BMI1", [] { return AQLSIM_HAS("bmi"); }},
    {"BMI2", [] { return AQLSIM_HAS("bmi2"); }},
    {"AES", [] { return AQLSIM_HAS("aes"); }},
    {"PCLMULQDQ", [] { return AQLSIM_HAS("pclmul"); }},
    {"FMA4", [] { return false; }},
    {"FMA", [] { return AQLSIM_HAS("fma"); }},
    {"MOVBE", [] { return has_cpuid_bit(1, 2, bit_MOVBE); }},
    {"F16C", [] { return has_cpuid_bit(1, 2, bit_F16C); }},
    {"ADOX_ADCX", [] { return has_cpuid_bit(7, 1, bit_ADX); }},
    {"SHA", [] { return has_cpuid_bit(7, 1, bit_SHA); }},
    // Stubs move mask registers whole, which takes BW.
    {"AVX512F", [] { return AQLSIM_HAS("avx512bw"); }},
    {"AVX512BW", [] { return AQLSIM_HAS("avx512bw"); }},
    {"AVX512DQ", [] { return AQLSIM_HAS("avx512bw"); }},
    {"AVX512CD", [] { return AQLSIM_HAS("avx512bw"); }},
    {"AVX512_VBMI2", [] { return AQLSIM_HAS("avx512vbmi2"); }},
    {"AVX512_VBMI", [] { return AQLSIM_HAS("avx512vbmi"); }},
    {"AVX512_VPOPCNTDQ", [] { return AQLSIM_HAS("avx512vpopcntdq"); }},
    {"AVX512", [] { return false; }},
    {"AVX_", [] { return false; }},
    {"AVX2", [] { return AQLSIM_HAS("avx2"); }},
    {"AVXAES", [] { return AQLSIM_HAS("avx") && AQLSIM_HAS("aes"); }},
    {"AVX", [] { return AQLSIM_HAS("avx"); }},
};

#undef AQLSIM_HAS

} // namespace

bool runs_here(const Decoding& decoding) {
  const auto& meta = decoding.info.meta;
  const bool reaches_outside = decoding.has(ZYDIS_ATTRIB_IS_PRIVILEGED) || meta.branch_type != ZYDIS_BRANCH_TYPE_NONE ||
                               meta.category == ZYDIS_CATEGORY_SYSTEM || meta.category == ZYDIS_CATEGORY_IO ||
                               meta.category == ZYDIS_CATEGORY_INTERRUPT || meta.isa_set == ZYDIS_ISA_SET_INVALID ||
                               decoding.is({ZYDIS_MNEMONIC_CLI, ZYDIS_MNEMONIC_STI});
  if (reaches_outside) {
    return false;
  }
  const std::string_view name = ZydisISASetGetString(meta.isa_set);
  const auto* set =
      std::ranges::find_if(instruction_sets, [name](const auto& row) { return name.starts_with(row.first); });
  // Compilers write TZCNT for any CPU, since an older one takes it for BSF.
  return decoding.is({ZYDIS_MNEMONIC_TZCNT}) || (set != std::end(instruction_sets) && set->second());
}

} // namespace aqlsim::x86
