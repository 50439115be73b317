// Decides which of the shards' entries describe the same thing.
//
// A marked type is known by its node. Its members are known by their names, because two regions may
// have read one class from inputs that spell its file or its members' types differently. Any other
// entry is known by its scope and attributes, as LLVM itself uniques such metadata. What describes
// code is never a copy.
#include "join/dwarf/entries.h"
#include "parts/shard.h"

#include "llvm/ADT/Hashing.h"
#include "llvm/ADT/SmallVectorExtras.h"

namespace graphpm::dwarf {
namespace {

bool hasCode(const Entry &Each) { return Each.find(DW_AT_low_pc) || Each.find(DW_AT_ranges); }

/// A static member's declaration may have a value too, and is no definition.
bool definesVariable(const Entry &Each) {
  return Each.Tag == DW_TAG_variable && !Each.find(DW_AT_declaration) &&
         (Each.find(DW_AT_location) || Each.find(DW_AT_const_value));
}

bool isDeclaredFunction(const Entry &Each) {
  return Each.Tag == DW_TAG_subprogram && Each.find(DW_AT_declaration);
}

/// Whether LLVM lets other units refer to it. DW_OP_convert's types must be in the unit itself.
bool isShared(const Entry &Each) {
  return isDeclaredFunction(Each) ||
         (isType(Tag(Each.Tag)) && !Each.text(DW_AT_name).starts_with("DW_ATE_"));
}

/// Whether every definition of its type has it. Methods and static members may be added later.
bool isField(const Entry &Each) {
  return is_contained({DW_TAG_member, DW_TAG_inheritance, DW_TAG_enumerator, DW_TAG_variant_part},
                      Each.Tag) &&
         !Each.find(DW_AT_declaration);
}

bool isMember(const Entry &Each) {
  return Each.Parent->Node && !Each.Node &&
         (Each.Tag != DW_TAG_subprogram || isDeclaredFunction(Each));
}

/// Whether it is one of a list that is the same in every copy of its parent.
bool isParameter(const Entry &Each) {
  return isDeclaredFunction(*Each.Parent) || Each.Parent->Tag == DW_TAG_GNU_template_parameter_pack;
}

/// Whether it says where something is, and not what it is.
bool isPlacement(const Entry &Of, uint16_t Name) {
  return is_contained({DW_AT_low_pc, DW_AT_high_pc, DW_AT_ranges, DW_AT_frame_base, DW_AT_location,
                       DW_AT_inline, DW_AT_call_all_calls, DW_AT_GNU_all_call_sites,
                       DW_AT_object_pointer, DW_AT_APPLE_omit_frame_ptr},
                      Name) ||
         (Name == DW_AT_const_value && Of.Tag == DW_TAG_variable);
}

class Unifier {
public:
  Unifier(DebugInfo &All, SymbolLookup Lookup) : All(All), Lookup(Lookup) {}

  void run() {
    findDefinitions();
    for (Part &Each : All.Parts) {
      Unit &Home = All.Units[Each.Node];
      Home.Parts.push_back(&Each);
      Home.Root.In = &Home;
      Each.Root->Same = &Home.Root;
      placeChildren(*Each.Root, /*InCode=*/false);
    }
    for (Entry *Function : Functions)
      if (const Attribute *Origin = Function->find(DW_AT_abstract_origin))
        moveStatics(*Function, Origin->Target->Same);
      else if (Entry *Abstract = Known.lookup(key(*Function)); Abstract && Abstract != Function)
        shareStatics(*Function, *Abstract);
    findCallees();
  }

private:
  /// Gives each marked type its key. Where inputs break the one-definition rule, each layout stays
  /// a type of its own. A copy without fields is taken for the first that has some.
  void findDefinitions() {
    DenseMap<uint32_t, uint64_t> Keys;
    std::vector<Entry *> WithoutFields;
    for (Entry &Type : All.Entries) {
      if (!Type.Node)
        continue;
      Type.Detail = Type.find(DW_AT_declaration) ? Entry::Declared : Entry::Sized;
      hash_code Layout = hash_combine(Type.Node, contents(Type, DW_AT_byte_size));
      for (Entry &Child : Type.children())
        if (isField(Child)) {
          Type.Detail = Entry::WithFields;
          Layout = hash_combine(Layout, contents(Child, DW_AT_name),
                                contents(Child, DW_AT_data_member_location));
        }
      if (Type.Detail == Entry::WithFields)
        Keys.try_emplace(Type.Node, Type.Key = uint64_t(Layout) >> 1);
      else
        WithoutFields.push_back(&Type);
    }
    for (Entry *Type : WithoutFields)
      Type->Key = Keys.lookup_or(Type->Node, Type->Node);
  }

  uint64_t key(Entry &Each) {
    if (Each.Key)
      return Each.Key;
    Each.Key = uintptr_t(&Each); // Whatever leads back to itself is taken for no copy.
    hash_code Own = hash_combine(scope(*Each.Parent, isShared(Each)), identity(Each));
    return Each.Key = uint64_t(Own) >> 1; // DenseMap keeps the two largest values for itself.
  }

  /// What tells it from the other entries of its scope.
  hash_code identity(Entry &Each) {
    if (isParameter(Each))
      return hash_value(Each.Tag);
    bool Variable = Each.Tag == DW_TAG_variable && Each.find(DW_AT_name);
    if (!isMember(Each) && !Variable)
      return contents(Each);
    uint64_t Symbol = contents(Each, DW_AT_linkage_name);
    hash_code Name = hash_combine(Each.Tag, contents(Each, DW_AT_name), Symbol);
    if (!isMember(Each))
      return hash_combine(Name, contents(Each, DW_AT_decl_line), contents(Each, DW_AT_declaration));
    return Each.Tag == DW_TAG_subprogram && !Symbol ? hash_combine(Name, signature(Each)) : Name;
  }

  /// For overloads that have no linkage names: a function or a type, without regard to typedefs or
  /// to where anything is declared.
  uint64_t signature(Entry &Each) {
    if (Each.Node)
      return Each.Node;
    if (const Attribute *Named = Each.find(DW_AT_type); Named && Each.Tag == DW_TAG_typedef)
      return signature(*Named->Target);
    hash_code Hash = hash_combine(Each.Tag, contents(Each, DW_AT_name));
    if (is_contained({DW_TAG_structure_type, DW_TAG_class_type, DW_TAG_union_type}, Each.Tag))
      return Hash; // It may lead back to itself.
    for (const Attribute &Value : Each.Attributes)
      if (Value.Name != DW_AT_decl_file && Value.Name != DW_AT_decl_line &&
          !isPlacement(Each, Value.Name))
        Hash = hash_combine(Hash, Value.Name,
                            Value.Kind == Attribute::Reference ? signature(*Value.Target)
                                                               : contents(Value));
    for (Entry &Child : Each.children())
      Hash = hash_combine(Hash, signature(Child));
    return Hash;
  }

  uint64_t scope(Entry &Parent, bool InAnyUnit) {
    if (!Parent.Parent)
      return InAnyUnit ? 0 : 1 + Parent.From->Node;
    if (InAnyUnit && Parent.Tag == DW_TAG_namespace)
      return hash_combine(scope(*Parent.Parent, true), contents(Parent));
    return key(Parent);
  }

  hash_code contents(Entry &Each) {
    hash_code Hash = hash_value(Each.Tag);
    for (const Attribute &Value : Each.Attributes)
      if (!isPlacement(Each, Value.Name))
        Hash = hash_combine(Hash, Value.Name, contents(Value));
    // These are told apart by their children, of which every copy has the same.
    bool ByChildren = isDeclaredFunction(Each) ||
                      is_contained({DW_TAG_array_type, DW_TAG_subroutine_type,
                                    DW_TAG_GNU_template_parameter_pack, DW_TAG_lexical_block},
                                   Each.Tag);
    if (ByChildren && !hasCode(Each))
      for (Entry &Child : Each.children())
        Hash = hash_combine(Hash, contents(Child));
    return Hash;
  }

  uint64_t contents(Entry &Each, uint16_t Name) {
    const Attribute *Value = Each.find(Name);
    return Value ? 1 + contents(*Value) : 0;
  }

  uint64_t contents(const Attribute &Value) {
    if (Value.Kind == Attribute::Reference)
      return key(*Value.Target);
    if (Value.Kind == Attribute::Source)
      return Value.In->Path;
    if (Value.Kind == Attribute::Text || Value.Kind == Attribute::Line || Value.Begin == Value.End)
      return Value.Value;
    return hash_value(StringRef(All.Info.old().Data).slice(Value.Begin, Value.End));
  }

  void placeChildren(Entry &Parent, bool InCode) {
    SmallDenseMap<uint64_t, unsigned, 8> Alike; // Such as a function type's two ints.
    for (Entry &Child : Parent.children()) {
      if (Child.Tag == DW_TAG_subprogram && Child.text(DW_AT_name).starts_with(DirectMark))
        Callees.push_back(&Child), Child.Omitted = true;
      if (const Attribute *Start = InCode ? nullptr : Child.find(DW_AT_low_pc);
          Start && All.address(*Child.From, *Start).isDead())
        forgetCode(Child);
      if (Child.Omitted)
        continue;
      if (InCode || hasCode(Child)) {
        placeCode(Child, *Parent.Same);
        continue;
      }
      uint64_t Key = key(Child);
      // LLVM lists a static member again if a second input has defined it in another file.
      bool Unique = Child.Tag == DW_TAG_variable && Parent.Node;
      if (unsigned Earlier = Unique ? 0 : Alike[Key]++)
        Key = uint64_t(hash_combine(Key, Earlier)) >> 1;
      Entry &First = *Known.try_emplace(Key, &Child).first->second;
      bool Defines = definesVariable(Child);
      bool Completes = Child.Detail > First.Detail;
      if (&First == &Child || (Defines && definesVariable(First))) {
        keep(Child, *Parent.Same);
      } else {
        Child.Same = &First;
        if (Defines || Completes) // The other shard has only mentioned it.
          First.Attributes = Child.Attributes, First.From = Child.From, First.Detail = Child.Detail;
        First.IsStatic |= Child.IsStatic;
      }
      placeChildren(Child, /*InCode=*/false);
      if (Completes)
        orderMembers(First, Child);
    }
  }

  /// A declaration has the few members that its shard uses, which would otherwise come first.
  static void orderMembers(Entry &Type, Entry &Definition) {
    SmallDenseMap<Entry *, unsigned, 16> Places;
    for (Entry &Member : Definition.children())
      Places.try_emplace(Member.Same, Places.size());
    stable_sort(Type.Kept, [&](Entry *A, Entry *B) {
      return Places.lookup_or(A, UINT_MAX) < Places.lookup_or(B, UINT_MAX);
    });
  }

  /// What is left of a dead function is the scope of its types and static variables.
  void forgetCode(Entry &Function) {
    auto End = remove_if(Function.Attributes,
                         [&](auto &Each) { return isPlacement(Function, Each.Name); });
    Function.Attributes = {Function.Attributes.begin(), End};
    Function.Omitted = true;
    for (Entry &Child : Function.children()) {
      Child.Omitted = !isType(Tag(Child.Tag)) && !Child.IsStatic;
      Function.Omitted &= Child.Omitted;
    }
  }

  void placeCode(Entry &Each, Entry &Parent) {
    // Its class may be described in another unit, whose line table does not have this code.
    Unit &Own = All.Units[Each.From->Node];
    keep(Each, Parent.In == &Own ? Parent : Own.Root);
    if (Each.Tag == DW_TAG_subprogram && hasCode(Each))
      Functions.push_back(&Each);
    placeChildren(Each, /*InCode=*/true);
  }

  static void keep(Entry &Each, Entry &Parent) {
    Each.Same = &Each;
    Each.In = Parent.In;
    Parent.Kept.push_back(&Each);
  }

  /// LLVM leaves them with the function's own code, where its inlined copies do not find them.
  void moveStatics(Entry &Concrete, Entry *Abstract) {
    if (!Abstract || Abstract->In != Concrete.In)
      return;
    auto IsStatic = [](Entry *Each) { return Each->IsStatic; };
    for (Entry *Each : make_filter_range(Concrete.Kept, IsStatic))
      if (!complete(*Abstract, *Each))
        Abstract->Kept.push_back(Each);
    erase_if(Concrete.Kept, IsStatic);
  }

  /// From LLVM 23 a function lists its statics even in a shard that does not define them. Gives
  /// such an entry the location of `Static`, and returns whether there is one.
  bool complete(Entry &Function, Entry &Static) {
    for (Entry *Each : Function.Kept)
      if (Each->Tag == DW_TAG_variable && !definesVariable(*Each) &&
          identity(*Each) == identity(Static)) {
        Each->Attributes = Static.Attributes, Each->From = Static.From;
        return true;
      }
    return false;
  }

  /// A function has an abstract entry in the shards that inline it or define its static variables.
  /// If its own shard did neither, the two entries are not linked, so each gets the other's
  /// statics.
  void shareStatics(Entry &Concrete, Entry &Abstract) {
    auto Statics = [&](Entry &Of) {
      return filter_to_vector(Of.Kept,
                              [&](Entry *Each) { return Each->Same == Each && Each->IsStatic; });
    };
    auto Give = [&](ArrayRef<Entry *> Variables, Entry &To) {
      for (Entry *Each : Variables)
        if (!complete(To, *Each))
          To.Kept.push_back(&All.Copies.emplace_back(*Each));
    };
    auto OfConcrete = Statics(Concrete);
    Give(Statics(Abstract), Concrete);
    Give(OfConcrete, Abstract);
  }

  /// A shard names a callee of another shard by its symbol.
  void findCallees() {
    DenseMap<std::pair<const Section *, uint64_t>, Entry *> ByAddress;
    for (Entry *Function : Functions)
      if (const Attribute *Start = Function->find(DW_AT_low_pc))
        if (auto [By, Addend] = All.address(*Function->From, *Start); By)
          ByAddress[{By->To->Home, By->To->Entry.st_value + Addend}] = Function;
    for (Entry *Callee : Callees)
      if (elf::Symbol *Named = Lookup(Callee->text(DW_AT_name).drop_front(DirectMark.size())))
        Callee->Same = ByAddress.lookup({Named->Home, Named->Entry.st_value});
  }

  DebugInfo &All;
  SymbolLookup Lookup;
  DenseMap<uint64_t, Entry *> Known;
  std::vector<Entry *> Functions, Callees;
};

} // namespace

void unify(DebugInfo &All, SymbolLookup Lookup) { Unifier(All, Lookup).run(); }

} // namespace graphpm::dwarf
