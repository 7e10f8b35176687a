// Which formula gives a span's scalars in which turn. Compiles for a CUDA device too.
#pragma once

#include "formulas.hpp"

namespace rankproof::check {

struct Term {
  rp_recipe recipe;
  uint64_t key, stream, begin, end;
};

// Scalars whose turn lies from `first_turn` up to `end_turn` come from one term, and the rest from another.
struct Choice {
  Term within, without;
  uint64_t first_turn, end_turn;
  uint64_t turn_of_zero;  // the turn grows by 1 with the index
};

static inline bool is_valid(const rp_data* data, const rp_span* span) {
  if (!data || !span || !data->recipe) return false;
  const rp_recipe& recipe = *data->recipe;
  return recipe.ranks <= RP_CHECK_MAX_RANKS && span->rank < recipe.ranks &&
         span->reduced <= (recipe.join ? recipe.ranks : 0) && (span->first | span->count) >> 56 == 0;
}

static inline bool rounds(const rp_recipe& recipe, const rp_span& span) { return span.reduced && recipe.high != 0; }

// Whether one Choice gives the span. Any other reduction is made by joining the inputs.
static inline bool has_closed_form(const rp_recipe& recipe, const rp_span& span) {
  if (recipe.formula == RP_WINNER) return span.reduced == 0 || span.reduced == recipe.ranks;
  return span.reduced == 0 || recipe.formula < RP_WINNER;
}

// In these turns a seat gives its input. Where ranks take turns to win, each has a seat of its own.
static inline Choice seat_choice(const rp_data& data, uint64_t seat, uint64_t first_turn, uint64_t end_turn) {
  const Formulas<uint64_t> formulas{*data.recipe};
  const uint64_t key = formulas.key_of(data.seed, data.iteration);
  const Term term{*data.recipe, key, formulas.stream_of(key, seat), seat, seat + 1};
  Choice choice{term, term, first_turn, end_turn, formulas.first_turn(data.seed, data.iteration)};
  choice.without.recipe.formula = formulas.formula == RP_WINNER ? RP_LOSER : RP_IDLE;
  return choice;
}

static inline Choice input_choice(const rp_data& data, uint64_t rank) {
  const uint64_t turns = data.recipe->turns, seat = data.recipe->formula == RP_WINNER ? rank : rank / turns;
  return seat_choice(data, seat, rank % turns, rank % turns + 1);
}

// The span must have a closed form. An average that is not exact in a float is left as its sum.
static inline Choice choice_of(const rp_data& data, const rp_span& span) {
  if (!span.reduced) return input_choice(data, span.rank);
  const rp_recipe& recipe = *data.recipe;
  if (recipe.formula == RP_WINNER) return seat_choice(data, 0, 0, recipe.turns);
  Choice choice = seat_choice(data, 0, 0, span.reduced % recipe.turns);
  const auto reduce = [&](Term& term, uint64_t seats) {
    term.end = seats;
    term.recipe.formula = seats ? recipe.formula : uint64_t{RP_IDLE};
    term.recipe.offset -= recipe.halving;
    for (uint64_t seat = 1; recipe.factor && seat < seats; ++seat) term.recipe.factor *= recipe.factor;
  };
  reduce(choice.within, span.reduced / recipe.turns + 1);
  reduce(choice.without, span.reduced / recipe.turns);
  return choice;
}

// Calls `visit` with the term's function from noise to bits.
template <class Word, class Bits, class Visitor>
RP_PORTABLE void with_formula(const Term& term, const Visitor& visit) {
  Formulas<Word> formulas{term.recipe};
  uint64_t key = term.key, begin = term.begin, end = term.end;
  // What the compiler knows, it can fold: the width, and that a whole sum is like that of one seat with all the shares.
  formulas.width = 8 * sizeof(Bits), formulas.ones = Bits(~0ull), formulas.sign_bit = Bits(~0ull) / 2 + 1;
#define RP_FORMULA(name) visit([&](const Word& noise) { return formulas.name(noise, key, begin, end); })
  if (begin == 0 && end >= formulas.members && formulas.share && formulas.formula != RP_IDLE) {
    formulas.share *= end, formulas.members = end = 1, begin = 0;
    return formulas.bias ? RP_FORMULA(float_sum) : RP_FORMULA(integer_sum);
  }
  switch (rp_formula(formulas.formula)) {
    case RP_MOVED: return RP_FORMULA(moved);
    case RP_INTEGER_SUM: return RP_FORMULA(integer_sum);
    case RP_FLOAT_SUM: return RP_FORMULA(float_sum);
    case RP_INTEGER_PRODUCT: return RP_FORMULA(integer_product);
    case RP_FLOAT_PRODUCT: return RP_FORMULA(float_product);
    case RP_WINNER: return RP_FORMULA(winner);
    case RP_LOSER: return RP_FORMULA(loser);
    case RP_IDLE: return RP_FORMULA(idle);
    case RP_MASKED: return RP_FORMULA(masked);
    case RP_TRUTH: return RP_FORMULA(truth);
    case RP_SPECIAL: return RP_FORMULA(special);
  }
#undef RP_FORMULA
}

// A verdict's digest is the wrapping sum of these, so it depends on no order. One changed scalar always changes it.
RP_PORTABLE uint64_t digest_term(uint64_t index, uint64_t bits) { return mix(bits + (index + 1) * golden); }

}  // namespace rankproof::check
